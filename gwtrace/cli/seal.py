"""`gwtrace seal`."""

import os

import click

import gwtrace
from gwtrace.text import counted, printable


@click.command("seal")
@click.argument("path", type=click.Path())
@click.option("--key", metavar="KEY", required=True, help="An Ed25519 private key, in PEM.")
def command(path: str, key: str) -> None:
    """Sign the SHA-256 sums of a folder's files, or of one file.

    gwtrace will not change them afterwards. An encrypted key's password is read from GWTRACE_SEAL_PASSWORD.

    \b
    Make a key pair:
      openssl genpkey -algorithm ed25519 -out key.pem
      openssl pkey -in key.pem -pubout -out key.pub
    """
    made = gwtrace.seal(path, key, password=os.environ.get("GWTRACE_SEAL_PASSWORD"))
    click.echo(printable(f"Sealed {counted(made.files, 'file')} in {made.manifest}"))
    click.echo(f"Key fingerprint: {made.key}")
