"""This module checks what the caller passed. A wrong shape or option raises, and poor data does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Model
from outvote.consensus.estimator import CAPACITY, Settings
from outvote.numerics.checks import positive, real, whole

FLOAT = np.dtype(float)


@dataclass(slots=True)
class Options(Settings):
    """These are the keyword arguments of `fit`, checked."""

    def __post_init__(self) -> None:
        if self.threshold is not None or self.sigma is not None or self.time_limit is not None:
            if self.threshold is not None and self.sigma is not None:
                raise ValueError("Give threshold or sigma, not both: each follows from the other.")
            self.threshold = positive("threshold", self.threshold)
            self.sigma = positive("sigma", self.sigma)
            self.time_limit = positive("time_limit", self.time_limit)
        if self.confidence != 0.99:
            self.confidence = real("confidence", self.confidence)
            if not 0 < self.confidence < 1:
                raise ValueError(f"confidence must lie between 0 and 1, not {self.confidence}.")
        if self.max_iterations is not None:
            self.max_iterations = whole("max_iterations", self.max_iterations, least=1)
        if type(self.seed) is not int or self.seed:
            self.seed = whole("seed", self.seed, least=0) % 2**63


def as_family(model: Any) -> Family[Any]:
    """Return the family behind a model class, or behind the result of its `given`."""
    if isinstance(model, type) and issubclass(model, Model):
        return model.family
    if isinstance(model, Family):
        return model
    raise TypeError(f"The first argument must be a kind of model, such as outvote.Homography, not {model!r:.60}.")


def as_arrays(family: Family[Any], data: Sequence[Any]) -> tuple[Family[Any], Sequence[np.ndarray]]:
    """Return the family for the width of `data`, and the data as 2D arrays: float64 if short, and else views."""
    if len(data) != len(family.inputs):
        family = family.for_widths((0,) * max(len(data), 1))  # some take an optional array
    names = family.inputs
    if len(data) != len(names):
        raise TypeError(f"To fit a {family.name}, give {' and '.join(names)}; got {len(data)} positional array(s).")
    arrays = [as_rows(name, values) for name, values in zip(names, data, strict=True)]
    widths = tuple([array.shape[1] for array in arrays])
    family = family.for_widths(widths)
    rows = len(arrays[0])
    for index, (name, width) in enumerate(family.inputs.items()):
        if arrays[index].shape == (0, 0):
            arrays[index] = np.empty((0, width))
        elif widths[index] != width:
            raise ValueError(f"{name} must have shape (N, {width}), not {np.shape(data[index])}.")
        if len(arrays[index]) != rows:
            raise ValueError(f"{name} has {len(arrays[index])} rows, but {next(iter(names))} has {rows}.")
    return family, [array.astype(float, copy=False) for array in arrays] if rows <= CAPACITY else arrays


def ready_family(model: Any, data: Sequence[Any], quality: Any) -> Family[Any] | None:
    """Return the family if it has been fitted before, and the arguments are short and need no conversion."""
    family = getattr(model, "family", None) if isinstance(model, type) else model
    code = getattr(family, "code", None)
    if code is None or len(data) != len(code.widths) or type(data[0]) is not np.ndarray:
        return None
    rows = data[0].shape[:1]
    for array, width in zip(data, code.widths, strict=False):
        if type(array) is not np.ndarray or array.dtype is not FLOAT or array.shape != (*rows, width):
            return None
    is_ready = quality is None or (type(quality) is np.ndarray and quality.dtype is FLOAT and quality.shape == rows)
    return family if is_ready and rows[0] <= CAPACITY else None


def as_quality(quality: Any, rows: int) -> np.ndarray | None:
    """Return the quality as one number for each row, or None if there is none."""
    if quality is None:
        return None
    values = as_numbers("quality", quality)
    if values.shape != (rows,) and values.shape != (rows, 1):
        raise ValueError(f"quality must hold one number for each of the {rows} rows, not shape {values.shape}.")
    return values.reshape(rows).astype(float if rows <= CAPACITY else values.dtype, copy=False)


def as_numbers(name: str, values: Any) -> np.ndarray:
    """Return an array of real numbers, in their own dtype if they have one. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        return values
    if type(values).__name__ == "PointCloud" and type(values).__module__.startswith("open3d"):
        values = values.points if hasattr(values, "points") else values.point.positions.cpu().numpy()
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "fiubO" or array.ndim == 0:
            raise TypeError(f"it holds {array.dtype if array.ndim else type(values).__name__}")
        if isinstance(array, np.ma.MaskedArray):
            return np.ma.filled(array.astype(float), np.nan)
        return np.asarray(array, dtype=None if array.dtype.kind in "fiu" else float)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be an array of real numbers: {error}") from None


def as_rows(name: str, values: Any) -> np.ndarray:
    """Return an array with a row for each point."""
    array = as_numbers(name, values)
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        return array.reshape(len(array), min(len(array), 1))
    if array.ndim == 3 and array.shape[1] == 1:  # OpenCV's layout
        return array[:, 0]
    raise ValueError(f"{name} must have a row for each point, not shape {array.shape}.")
