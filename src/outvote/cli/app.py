"""The program: it finds the commands, and turns errors into messages and exit codes."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from outvote.cli import commands
from outvote.cli.output import BAD_INPUT, BAD_INPUT_ERRORS, FAULT, NOTHING_FOUND, note
from outvote.io.files import protecting_inputs

__all__ = ["BAD_INPUT", "NOTHING_FOUND", "build", "main", "run"]

# Imports make some 300,000 objects that live to the end. By default the collector would search them over and over.
OBJECTS_BETWEEN_COLLECTIONS = 500_000


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"outvote {version('outvote')}")
        raise typer.Exit


def _program(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Find geometry in data that is full of outliers.

    The exit code is 0 if something was found, 1 if nothing was, and 2 for bad input.
    """


def build(only: str | None = None) -> typer.Typer:
    """The application, with all its commands unless `only` names one."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_program)
    for name, module in commands.modules(only).items():
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name)(module.command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit code."""
    try:
        with protecting_inputs():
            build(arguments[0] if arguments else None)(list(arguments), prog_name="outvote")
    except SystemExit as end:
        return int(end.code or 0)
    except (*BAD_INPUT_ERRORS, MemoryError) as error:
        note(f"outvote: {str(error) or 'There is not enough memory.'}")
        return BAD_INPUT
    return 0


def main() -> None:
    """Run the command in `sys.argv`."""
    # Our threads fill the cores, and idle threads of BLAS would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell is no error
    try:
        code = run(sys.argv[1:])
    except Exception:  # Python's own code for this, 1, would read as "nothing found"
        traceback.print_exc()
        code = FAULT
    gc.freeze()  # spares the last collection
    sys.exit(code)
