"""This module checks and converts arrays of points, which have their coordinates last."""

from typing import Any

import numpy as np


def as_points(points: Any, width: int) -> np.ndarray:
    """Return `points` as floats of shape (..., width)."""
    points = np.asarray(points, dtype=float)
    if points.shape[-1:] != (width,):
        raise ValueError(f"points must have shape (N, {width}), not {points.shape}.")
    return points


def homogeneous(points: Any) -> np.ndarray:
    """Return points of shape (..., 2) with a 1 appended."""
    points = as_points(points, 2)
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], axis=-1)
