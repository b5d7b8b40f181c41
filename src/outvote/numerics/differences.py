"""Finite differences give the derivatives of functions that cannot be traced."""

from collections.abc import Callable
from typing import Any

import numpy as np


def jacobian(function: Callable[[np.ndarray], Any], at: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the central differences, with the argument's index last."""
    changes = [np.subtract(function(at + step), function(at - step)) for step in np.diag(steps)]
    return np.stack(changes, axis=-1) / (2 * steps)
