"""One file a command, named after it.

A file defines `command`, a function or a `typer.Typer`, and may define `warm_up()`, which runs the command's
kernels on a small input. It reaches the library only inside functions, so that `--help` needs no Numba.
"""

import importlib
import pkgutil
from types import ModuleType


def modules(only: str | None = None) -> dict[str, ModuleType]:
    """Every command's module by name, or just that of the command `only` if there is one."""
    names = [info.name for info in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}") for name in names if only not in names or name == only}
