"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say how to install the extra that supplies it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'This needs the {extra} extra ({error}). Run: pip install "outvote[{extra}]"') from None
