"""The option that `validate` and `assess` share."""

import click

engine_option = click.option(
    "--engine",
    type=click.Choice(["local", "spark"]),
    default="local",
    show_default=True,
    help="Spark takes its master and settings from its own configuration.",
)
