"""`gwtrace upload`."""

import click

from gwtrace.text import counted, printable


@click.command("upload")
@click.argument("url")
def command(url: str) -> None:
    """Send the parts that an outage left on this machine.

    URL is the s3:// prefix that was recorded to. Any new recorder for it does the same.
    """
    from gwtrace.storage.upload import upload

    click.echo(f"Sent {counted(upload(url), 'part')} to {printable(url)}")
