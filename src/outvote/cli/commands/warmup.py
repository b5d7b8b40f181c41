"""`outvote warmup`"""

import time

import click

from outvote.cli import output


@click.command()
def command() -> None:
    """Load the code of every model and command, and compile any that is missing.

    An installed outvote comes compiled, so only a source checkout needs this.

    Example: outvote warmup
    """
    from outvote._precompile import inventory

    start = time.perf_counter()
    kernels = inventory.kernels()
    for kernel in output.progress(kernels, "Loading", len(kernels)):
        kernel.load()
    inventory.make_formulas()
    output.note(f"Ready after {time.perf_counter() - start:.1f} s.")
