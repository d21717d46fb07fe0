"""`gwtrace explain`."""

import click


@click.command("explain")
@click.argument("id", required=False)
def command(id: str | None) -> None:
    """Print a rule's text and SQL, or list the rules.

    ID may also name a view that the SQL draws on.
    """
    from gwtrace.explanations import explain

    click.echo(explain(id))
