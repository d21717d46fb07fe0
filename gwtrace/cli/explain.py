"""`gwtrace explain`."""

import click


@click.command("explain")
@click.argument("id", required=False)
@click.option("--runnable", is_flag=True, help="Give a marker's SQL as one statement, for gwtrace sql.")
def command(id: str | None, runnable: bool) -> None:
    """Print the text and SQL of a rule, a marker's check or an exclusion, or list them all.

    ID is such as k-bound, M3 or M3.a. It may also name a view or table that the SQL draws on.
    """
    from gwtrace.explanations import explain

    click.echo(explain(id, runnable=runnable))
