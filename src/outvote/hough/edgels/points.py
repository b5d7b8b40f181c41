"""From an image, an edge map or a list of points to the edge points that vote."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from outvote.hough.edgels.suppression import (
    BLOCK,
    NORMAL_X,
    NORMAL_Y,
    STRENGTH,
    Rows,
    X,
    Y,
    drop_ringing,
    rows_for,
    sample_energy,
    trace_edges,
)
from outvote.imaging.gray import as_numbers, as_planes

# Standard deviations of the gradient's noise, which noise alone passes at one pixel in a thousand.
NOISE_MULTIPLE = 3.7
# The share of the image's range per pixel that a plain edge has. Heavy noise must not hide such edges.
PLAIN_CONTRAST = 0.03
# Standard deviations, down to which the threshold then goes. The votes sort out the noise that passes.
LEAST_NOISE_MULTIPLE = 2.4
# Standard deviations of the gradient. Neighbours differ by 4.6 in a sensor's noise, and by less in texture.
WHITENESS = 2.5
# The share of an image that is taken to show nothing but noise.
QUIET_SHARE = 0.25
# The share of the image's range per pixel below which edges are banding and compression.
LEAST_CONTRAST = 1 / 200
# A thousand samples give the noise to about 3%.
SAMPLED_ROWS, SAMPLED_COLUMNS = 12, 96
# Degrees by which the gradient of a photo's clear edge misses its normal.
SPREAD = 3.0
# Degrees. A drawing's jagged lines have rough gradients.
DRAWING_SPREAD = 8.0
# Degrees, for edges near the noise.
NOISY_SPREAD = 14.0
# Edge points per pixel. An image with fewer may be a drawing, and can afford more votes.
DRAWING_DENSITY = 0.025
# Pixels along an edge, which the operator alone ties together.
SHARP_CORRELATION = 2.5
# Points that span this much are taken to be in pixels, since images are of such sizes.
PIXEL_EXTENTS = (32, 8192)
# Pixels, to which other points are scaled: a band is then a two-hundredth of their extent.
USUAL_EXTENT = 512


@dataclass(frozen=True, eq=False)
class Edges:
    """Thinned, sub-pixel edge points. Every detector accepts them in place of an image."""

    table: np.ndarray = field(repr=False)  # float32, on a canvas of `shape` pixels
    shape: tuple[int, int]
    threshold: float | None = None  # the least magnitude; None if the input had no gradients
    origin: tuple[float, float] = (0.0, 0.0)  # where the canvas lies among a list of points,
    unit: float = 1.0  # and how large its pixels are
    noisy: bool = False  # whether even plain edges are near the noise, so that their directions are rough
    spacing: int = 1  # pixels from one point to the next along an edge
    blur: float = 0.0  # the standard deviation of a usual edge's profile, in pixels

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_gradients(self) -> bool:
        return self.threshold is not None

    @property
    def correlation(self) -> float:
        """Neighbouring points come from the same pixels: so many are worth one independent point."""
        return max(max(SHARP_CORRELATION, self.blur) / self.spacing, 1.0)

    @property
    def spread(self) -> float:
        """The degrees by which votes allow a gradient to miss its curve's normal."""
        if self.noisy:
            return NOISY_SPREAD
        return DRAWING_SPREAD if len(self) * self.spacing < DRAWING_DENSITY * math.prod(self.shape) else SPREAD

    @property
    def points(self) -> np.ndarray:
        """The (x, y) of each edge point."""
        return self.from_canvas(self.table[:, :2])

    @property
    def magnitudes(self) -> np.ndarray:
        """The gradient's length, in levels per pixel; 1 without gradients."""
        return self.table[:, STRENGTH].astype(float)

    @property
    def orientations(self) -> np.ndarray:
        """The direction from dark to bright, in degrees from x towards y; NaN without gradients."""
        angles = np.degrees(np.arctan2(self.table[:, NORMAL_Y], self.table[:, NORMAL_X], dtype=float))
        return angles if self.has_gradients else angles * np.nan

    def from_canvas(self, points: np.ndarray) -> np.ndarray:
        """Positions on the canvas, in the input's coordinates."""
        points = np.array(points, float)
        return points if self.unit == 1 and self.origin == (0, 0) else points * self.unit + self.origin


def edges(image: Any, *, threshold: float | None = None) -> Edges:
    """Find the edge points of an image.

    Args:
        image: A grey (height, width) or colour (height, width, channels) image of any real dtype, a boolean
            edge map, or points as an (n, 2) array of x and y.
        threshold: The least gradient, in levels per pixel. By default, just above the image's noise.
    """
    if threshold is not None and not 0 <= threshold < math.inf:
        raise ValueError(f"threshold must be zero or more, not {threshold}.")
    return as_edges(image, threshold)


def as_edges(image: Any, threshold: float | None = None, spacing: int = 1) -> Edges:
    """As `edges`. Of an image's points it keeps one in `spacing` along each edge."""
    if isinstance(image, Edges):
        return image
    array = as_numbers(image)
    if array.ndim == 2 and array.dtype == bool:
        rows, columns = np.divmod(np.flatnonzero(array), max(array.shape[1], 1))
        return Edges(_bare_table(columns, rows), (array.shape[0], array.shape[1]))
    if array.shape == (0,) or (array.ndim == 2 and array.shape[1] == 2):
        return _from_points(array.reshape(-1, 2).astype(float))
    return _from_image(array, threshold, spacing)


def _from_image(image: np.ndarray, threshold: float | None, spacing: int) -> Edges:
    planes, level = as_planes(image)
    _, height, width = planes.shape
    rows, automatic, noisy = rows_for(planes, spacing), threshold is None, False
    if threshold is None:
        threshold, noisy = _automatic_threshold(planes, rows, (image.dtype.kind in "ui") / level)
        threshold *= level
    table = np.empty((height * width // (6 * spacing) + width, 5), np.float32)  # unwritten memory costs nothing
    count, row, sums = 0, 1, np.zeros(2)
    while True:
        added, row = trace_edges(rows, threshold / level, spacing, row, table[count:], sums)
        count += added
        if row == height:
            break
        table, full = np.empty((3 * len(table), 5), np.float32), table
        table[:count] = full[:count]
    if automatic:
        count = drop_ringing(table[:count], np.zeros((2, height // BLOCK + 3, width // BLOCK + 3), np.float32))
    if level != 1:
        table[:count, STRENGTH] *= level
    blur = math.sqrt(sums[0] / sums[1]) if sums[1] > 0 else 0.0  # as for a Gaussian
    return Edges(table[:count], (height, width), threshold, noisy=noisy, spacing=spacing, blur=blur)


def _automatic_threshold(planes: np.ndarray, rows: Rows, quantum: float) -> tuple[float, bool]:
    """Above the noise, and above the steps of one `quantum` that rounding leaves in a smooth slope."""
    samples = np.empty((min(SAMPLED_ROWS, planes.shape[1]), min(SAMPLED_COLUMNS, planes.shape[2])), np.float32)
    sample_energy(rows, samples)
    energies, rank = samples.ravel(), int(QUIET_SHARE * samples.size)
    energies.partition(rank)
    # The magnitude of a gradient of noise follows Rayleigh's law.
    noise = math.sqrt(energies.item(rank) / (-2 * math.log(1 - QUIET_SHARE)))
    contrast = float(planes.max()) - float(planes.min())
    noisy = PLAIN_CONTRAST * contrast < NOISE_MULTIPLE * noise and _roughness(planes) > WHITENESS * noise
    above_noise = max(PLAIN_CONTRAST * contrast, LEAST_NOISE_MULTIPLE * noise) if noisy else NOISE_MULTIPLE * noise
    return max(above_noise, LEAST_CONTRAST * contrast, quantum if contrast > quantum else 0.0), noisy


def _roughness(planes: np.ndarray) -> float:
    """The median difference between neighbouring pixels."""
    rows = planes[:, :: planes.shape[1] // 4 + 1].astype(np.float32)
    return float(np.median(abs(np.diff(rows)))) if planes.shape[2] > 1 else 0.0


def _from_points(points: np.ndarray) -> Edges:
    points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)  # a repeat is no further evidence
    if not len(points):
        return Edges(_bare_table(*points.T), (1, 1))
    extent = float(np.ptp(points, axis=0).max())
    in_pixels = extent <= PIXEL_EXTENTS[1] and (extent >= PIXEL_EXTENTS[0] or (points == np.rint(points)).all())
    unit = 1.0 if in_pixels or extent == 0 else extent / USUAL_EXTENT
    corner = points.min(axis=0)
    # Points that could be an image's keep its origin, and so their place in an accumulator.
    keeps_origin = corner.min() >= 0 and corner.max() <= 4 * extent
    origin = np.zeros(2) if keeps_origin else np.floor(corner / unit) * unit
    x, y = ((points - origin) / unit).T
    return Edges(_bare_table(x, y), (int(y.max()) + 2, int(x.max()) + 2), None, (origin.item(0), origin.item(1)), unit)


def _bare_table(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    table = np.zeros((len(x), 5), np.float32)
    table[:, X], table[:, Y], table[:, STRENGTH] = x, y, 1
    return table
