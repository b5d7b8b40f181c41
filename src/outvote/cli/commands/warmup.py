"""`outvote warmup`"""

import time

import click

from outvote.cli import commands, output


@click.command()
def command() -> None:
    """Compile every model and command now, so that later calls need not.

    Example: outvote warmup
    """
    for name in commands.names():
        if hasattr(module := commands.module(name), "warm_up"):
            start = time.perf_counter()
            module.warm_up()
            output.note(f"{name}: ready after {time.perf_counter() - start:.1f} s")
