"""The library's own formulas are remembered by name, which spares a process the time to trace them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from outvote._jit import Formula

# Those formulas follow from the source of these layers.
TRACED_LAYERS = "numerics", "geometry", "consensus", "models"


def remembered(owner: Any, name: str, trace: Callable[[], Formula]) -> Formula:
    """Return what `trace` gives. It is remembered if its `owner`, a family or a function, is one of this library's."""
    if not owner.__module__.startswith("outvote."):
        return trace()
    return Formula.remembered(name, trace, _digest_of_sources)


@functools.cache
def _digest_of_sources() -> str:
    import hashlib  # here, since a wheel never needs it

    package = Path(__file__).parents[2]
    files = [file for layer in TRACED_LAYERS for file in sorted((package / layer).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
