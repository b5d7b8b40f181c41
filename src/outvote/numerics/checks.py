"""This module checks the single numbers that a caller passes."""

import math
import numbers
from typing import Any


def real(name: str, value: Any) -> float:
    """Return `value` as a float."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float | None:
    """Return `value` as a float above zero, or None."""
    if value is not None and not 0 < real(name, value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}.")
    return None if value is None else float(value)


def whole(name: str, value: Any, least: float = -math.inf) -> int:
    """Return `value` as an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)
