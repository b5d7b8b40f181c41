"""The program: it finds the commands, and turns errors into messages and exit codes."""

import atexit
import gc
import io
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from outvote.cli import commands
from outvote.cli.output import BAD_INPUT, BAD_INPUT_ERRORS, FAULT, INTERRUPTED, PIPE_CLOSED, note
from outvote.io.files import InputWarning, protecting_inputs

# Imports make some 300,000 objects that live to the end. By default the collector would search them over and over.
OBJECTS_BETWEEN_COLLECTIONS = 500_000


class Commands(click.Group):
    """This group imports a command only when it is called for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return commands.names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in commands.names():
            return None
        command = commands.module(cmd_name).command
        command.short_help = command.help.strip().partition("\n")[0]  # or Click would cut it short
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Click's own code for these two, 1, would read as "nothing found".
        try:
            try:
                return super().invoke(ctx)
            finally:
                if sys.stdout is not None and not sys.stdout.closed:
                    sys.stdout.flush()  # a full disk shows only now
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            sys.exit(PIPE_CLOSED)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@click.version_option(package_name="outvote", message="%(prog)s %(version)s")
def program() -> None:
    """Find geometry in data that is full of outliers.

    The exit code is 0 if something was found, 1 if nothing was, and 2 for bad input.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. On Windows, Click expands wildcards only if it reads `sys.argv`."""
    try:
        with protecting_inputs(), warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            program(arguments, prog_name="outvote")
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
    for name in "SIGTERM", "SIGHUP":
        # An exception, unlike the default, lets writers remove their partial files. `nohup` must stay in force.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    codes: list[int] = []
    atexit.register(_leave_at_once, codes)  # before the libraries register theirs, so that it runs after them
    try:
        codes.append(run())
    except Exception:  # Python's own code for this, 1, would read as "nothing found"
        traceback.print_exc()
        codes.append(FAULT)
    sys.exit(codes[0])


def _leave_at_once(codes: list[int]) -> None:
    """Taking NumPy apart, object by object, would add a tenth to the time of a command."""
    if codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError, ValueError):  # the exit code says so already
                stream.flush()
        os._exit(codes[0])
