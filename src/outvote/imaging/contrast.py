"""The range of an image that is not 8-bit, whatever its hot pixels and no-data values."""

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import U8_1D, ReadOnly
from outvote.imaging.pyramids import reduce, resize

# No sensor reports a magnitude beyond this, and GIS programs mark missing pixels with the largest float.
LARGEST_READING = np.float64(1e30)
# The share of pixels at either end that may be hot or dead, and so does not set the range alone.
TAIL = 0.001
# Pixels. This many place the tails to within a fifth of their share.
SAMPLE_SIZE = 25_000
# Times the range. Values are cut off this far beyond it, which leaves float32 the precision for what lies within.
FARTHEST = 1000.0
# The share of the range that the median of a photo reaches, unless it is dark or linear.
DIM = 0.3
# The share of the range by which the neighbouring pixels of a photo differ, as a median, if it is sharp or grainy.
GRAIN = 4 / 255
# The share of the range under which a value is only what rounding leaves of black.
BLACK = 1e-6


def value_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest of finite values, but no further from the bulk than the bulk is wide.

    The bulk leaves out the tails, and the two extreme values, since a no-data value may fill much of an image.
    """
    lowest, highest = float(values.min()), float(values.max())
    sample = values.flat[:: values.size // SAMPLE_SIZE | 1].astype(float)
    sample = sample[(sample > lowest) & (sample < highest)]
    low, high = np.quantile(sample, [TAIL, 1 - TAIL]).tolist() if len(sample) else (0.0, 0.0)
    return (max(lowest, 2 * low - high), min(highest, 2 * high - low)) if high > low else (lowest, highest)


def full_range(planes: np.ndarray) -> float:
    """The highest value less the lowest, of what `as_planes` gives."""
    return float(_range_of_bytes(planes.ravel()) if planes.dtype == np.uint8 else np.ptp(planes))


@kernel
def _range_of_bytes(values: ReadOnly[U8_1D]) -> int:
    """NumPy would read them twice."""
    lowest = highest = values[0]
    for index in range(len(values)):
        lowest, highest = min(lowest, values[index]), max(highest, values[index])
    return highest - lowest


def normalized(planes: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    """Scale (channels, height, width) to float32, with the `value_range` from 0 to 1. Returns that range's width too.

    Pixels that are NaN or infinite, and single ones beyond the range, are filled in from their surroundings.
    """
    known = np.abs(planes) < LARGEST_READING if planes.dtype.kind == "f" else np.True_
    if not known.any():
        raise ValueError(f"{name} has only NaN or infinite pixels.")
    low, high = value_range(planes if known.all() else planes[known])
    span, scaled = (high - low) or 1.0, np.empty(planes.shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        np.divide(np.subtract(planes, low, dtype=np.result_type(planes, np.float32)), np.float64(span), out=scaled)
    if not (known.all() and scaled.min() >= 0 and scaled.max() <= 1):
        np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)
        for plane, usable in zip(scaled, known & ~_isolated((scaled < 0) | (scaled > 1)), strict=True):
            plane[:] = _filled(plane, usable)
    return scaled, span


def exposure_gain(levels: np.ndarray) -> float:
    """The slope at black of the curve that makes `normalized` levels as bright as a photo, but no grainier.

    A lamp may take up nearly all of the range, and leave the scene too faint for thresholds that are shares of it.
    """
    rows = levels[..., :: levels.size // SAMPLE_SIZE | 1, :]
    lit = rows[..., 1:] > 0  # a no-data value may fill much of an image
    middle = float(np.median(rows[..., 1:][lit])) if lit.any() else 0.0
    if not BLACK < middle < DIM:
        return 1.0
    step = float(np.median(abs(np.diff(rows))[lit]))
    return max(min(DIM / (1 - DIM) * (1 - middle) / middle, GRAIN / step if step else np.inf), 1.0)


def brightened(levels: np.ndarray) -> np.ndarray:
    """Apply the `exposure_gain` to `normalized` levels, with a shoulder that keeps them from 0 to 1 (Schlick 1994)."""
    gain, levels = exposure_gain(levels), levels.clip(0, 1)
    return levels if gain == 1 else gain * levels / (1 + (gain - 1) * levels)


def _isolated(flags: np.ndarray) -> np.ndarray:
    """The flagged pixels of some planes that have none beside, above or below them."""
    padded = np.pad(flags, [(0, 0), (1, 1), (1, 1)])
    return flags & ~(padded[:, :-2, 1:-1] | padded[:, 2:, 1:-1] | padded[:, 1:-1, :-2] | padded[:, 1:-1, 2:])


def _filled(plane: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill the other pixels from ever coarser means of the known ones (pull-push), which adds no sharp edge."""
    if known.all():
        return plane
    if not known.any():
        return np.zeros_like(plane)
    sums, shares = reduce(np.where(known, plane, np.float32(0)), 2), reduce(known.astype(np.float32), 2)
    coarse = _filled(sums / np.maximum(shares, np.float32(0.25)), shares > 0)
    return np.where(known, plane, resize(coarse, plane.shape[::-1], "bilinear"))
