"""One file a command, named after it.

A file defines `command`, a function or a `typer.Typer`, and may define `warm_up()`, which runs the command's
kernels on a small input. It reaches the library only inside functions, so that `--help` needs no Numba.
"""

import importlib
import pkgutil
from types import ModuleType


def modules() -> dict[str, ModuleType]:
    """Every command's module, by name."""
    return {info.name: importlib.import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)}
