"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str, subject: str = "This") -> Any:
    """Import `module`, or say that `subject` needs it and how to install the extra that supplies it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f'{subject} needs the {extra} extra ({error}). Run: pip install "outvote[{extra}]"'
        raise ImportError(message) from None
