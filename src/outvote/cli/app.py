"""The program: it finds the commands, and turns errors into messages and exit codes."""

import sys

import typer

from outvote.cli import commands
from outvote.cli.output import BAD_INPUT, NOTHING_FOUND, note
from outvote.io.files import protecting_inputs

__all__ = ["BAD_INPUT", "NOTHING_FOUND", "build", "main"]


def build() -> typer.Typer:
    """The application with all its commands."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Find geometry in data that is full of outliers.")(lambda: None)
    for name, module in commands.modules().items():
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    """Run the command in `sys.argv`."""
    try:
        with protecting_inputs():
            build()(prog_name="outvote")
    except (ValueError, TypeError, OSError, ImportError) as error:
        note(f"outvote: {error}")
        sys.exit(BAD_INPUT)
