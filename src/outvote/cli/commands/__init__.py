"""One file a command, named after it.

A file defines `command`, a Click command. It reaches the library only inside functions, so that `--help` is quick.
"""

import importlib
import pkgutil
from types import ModuleType


def names() -> list[str]:
    return [info.name for info in pkgutil.iter_modules(__path__)]


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
