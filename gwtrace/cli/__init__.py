"""The `gwtrace` command. Each public module here holds one subcommand, as `command`.

Subcommands import the library inside their functions, so that `--help` loads almost nothing.
"""

import os
from importlib import import_module
from typing import Any

import click

from gwtrace.errors import TraceError
from gwtrace.text import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (name.removesuffix(".py") for name in os.listdir(__path__[0]) if name.endswith(".py"))
        return sorted(name.rstrip("_") for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"{__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Exit 1 means findings, so every failure to do the job exits 2."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TraceError, OSError) as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            if isinstance(error, TraceError) and error.help:
                click.echo(f"help: {printable(error.help)}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gwtrace")
def main() -> None:
    """Audit an AI agent's global workspace: what competed, what won and who read it.

    Exit status: 0 fine, 1 findings, 2 could not do the job.
    """
