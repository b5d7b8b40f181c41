"""`Edges`: the edge points of one image at one scale."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from outvote.hough.edgels.suppression import COLUMNS, NORMAL_X, NORMAL_Y, SHARPNESS, STRENGTH, X, Y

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
# Pixels of blur, with the operator's own, that a sharp photo stays under.
SHARP_LEVEL = 1.8
# Pixels along a side. Up to here, float32 places a point to an eighth of a pixel.
LONGEST_SIDE = 2**20
# Pixels of a canvas, whose cells are counted in 32 bits.
LARGEST_AREA = 2**31


class Picture(NamedTuple):
    """The image that edges came from, from which those of coarser scales are found."""

    planes: np.ndarray  # as `as_planes` gives them
    level: float  # what 1 stands for in the input
    contrast: float  # the planes' range
    quantum: float  # the step between their values; 0 for floats
    threshold: float | None  # the caller's own


@dataclass(frozen=True, eq=False)
class Edges:
    """Thinned, sub-pixel edge points. Every detector accepts them in place of an image."""

    table: np.ndarray = field(repr=False)  # float32, on a canvas of `shape` pixels
    shape: tuple[int, int]
    threshold: float | None = None  # the least magnitude; None if the input had no gradients
    origin: tuple[float, float] = (0.0, 0.0)  # where the canvas lies in the input,
    unit: float = 1.0  # and how large its pixels are
    noisy: bool = False  # whether even plain edges are near the noise, so that their directions are rough
    spacing: int = 1  # pixels from one point to the next along an edge
    blur: float = 0.0  # the standard deviation of a usual edge's profile, in pixels
    _noise: float = field(default=0.0, init=False, repr=False)  # the deviation of a gradient where there is no edge
    _picture: Picture | None = field(default=None, init=False, repr=False)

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


def check(edges: Edges) -> None:
    """Raise unless the fields of a caller's `Edges` agree, since kernels index by them."""
    table, shape = edges.table, edges.shape
    if not (isinstance(table, np.ndarray) and table.shape[1:] == (COLUMNS,) and table.dtype == np.float32):
        raise ValueError(f"The table of Edges must be float32 with {COLUMNS} columns. `edges` takes a list of points.")
    if not (table.flags.c_contiguous and table.flags.aligned):
        raise ValueError("The table of Edges must be a contiguous array.")
    sides = np.shape(shape) == (2,) and all(isinstance(side, Integral) and 0 <= side <= LONGEST_SIDE for side in shape)
    if not (sides and int(shape[0]) * int(shape[1]) <= LARGEST_AREA):
        raise ValueError(f"The shape of Edges must be an image's height and width, not {shape}.")
    numbers = [edges.unit, edges.blur, edges.threshold or 0.0, *np.ravel(edges.origin)]
    finite = len(numbers) == 5 and all(isinstance(number, Real) and math.isfinite(number) for number in numbers)
    if not (finite and edges.unit > 0 and isinstance(edges.spacing, Integral) and 1 <= edges.spacing <= LONGEST_SIDE):
        raise ValueError("Edges need a finite origin, blur and threshold, a positive unit and a whole spacing.")
    x, y = table[:, X], table[:, Y]
    if not ((x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])).all():
        raise ValueError(f"Some points of these Edges lie outside their shape, {shape}.")
    lengths = np.hypot(table[:, NORMAL_X], table[:, NORMAL_Y], dtype=float)
    if not ((lengths < 1.001) & (table[:, STRENGTH] >= 0) & np.isfinite(table[:, SHARPNESS])).all():
        raise ValueError("The table of Edges must hold normals no longer than 1, and no negative or NaN strength.")
