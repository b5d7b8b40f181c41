"""Edges across scales: a pyramid of images, searched from fine to coarse.

A soft or rough outline is crisp at some coarser level. What a finer level has explained is left out there.
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F64_2D, U8_2D, ReadOnly
from outvote.hough.edgels.extraction import edges_of
from outvote.hough.edgels.points import SHARP_LEVEL, Edges
from outvote.hough.edgels.suppression import COLUMNS, SHARPNESS, X, Y
from outvote.imaging.pyramids import halve

# Pixels along the shorter side of the coarsest level. It resolves a blur of 4% of the image, and no outline is softer.
SHORTEST_SIDE = 64
# Pixels of blur, with the operator's own. Half of it is the least that the next level can show.
SOFT_LEVEL = 2.3
# Pixels of blur, likewise, of a photo that has detail in every pixel.
NATIVE_LEVEL = 1.6


def has_coarser(edges: Edges, shortest: int = SHORTEST_SIDE) -> bool:
    """Whether the edges come from an image that can be halved, and keep `shortest` pixels along each side."""
    return edges._picture is not None and min(edges.shape) >= 2 * shortest


def reduced(edges: Edges, halvings: int = 1) -> Edges:
    """The edges of the same image at half the size, or a quarter. The input must have been an image."""
    assert edges._picture
    planes = edges._picture.planes
    for _ in range(halvings):
        planes = halve(planes)
    return edges_of(edges._picture._replace(planes=planes), zoom=int(edges.unit) << halvings)


def pyramid(edges: Edges, explained: Sequence[np.ndarray], may_skip: bool = False) -> Iterator[Edges]:
    """Yield the edges themselves, and then those of their image at a half, a quarter and so on of its size.

    `explained` are arrays of points in the input's coordinates, to which the caller adds between levels.
    With `may_skip`, a sharp image goes straight to a quarter, since its half would cost more than all the rest.
    """
    yield _without_soft_points(edges)
    halvings = 2 if may_skip and edges.blur < SHARP_LEVEL else 1
    while has_coarser(edges, SHORTEST_SIDE * halvings):
        edges, halvings = reduced(edges, halvings), 1
        if any(map(len, explained)):
            covered = np.zeros((edges.shape[0] + 2, edges.shape[1] + 2), np.uint8)
            for points in explained:
                _cover(points, 1 / edges.unit, covered)
            vars(edges)["table"] = edges.table[: _drop_covered(edges.table, covered)]
        yield _without_soft_points(edges)


def is_soft(edges: Edges) -> bool:
    """Whether this level has more pixels than detail, so that its usual edge is better seen at the next."""
    return edges.blur > SOFT_LEVEL and has_coarser(edges)


def is_sharp(edges: Edges) -> bool:
    """Whether this level shows every sharp edge of the image as well as a coarser one could.

    The first level of a soft image that is not soft itself may still show its edges enlarged.
    """
    return edges.blur < (SOFT_LEVEL if edges.unit == 1 else NATIVE_LEVEL)


def with_points(edges: Edges, kept: np.ndarray) -> Edges:
    """A copy with only the points that a mask keeps."""
    fewer = copy.copy(edges)
    vars(fewer)["table"] = edges.table.compress(kept, axis=0)
    return fewer


def _without_soft_points(edges: Edges) -> Edges:
    """A soft level keeps only its sharp points. Noise and ripples would make many outlines of each soft one."""
    return with_points(edges, edges.table[:, SHARPNESS] > 1 / SOFT_LEVEL**2) if is_soft(edges) else edges


@kernel
def _cover(points: ReadOnly[F64_2D], scale: float, covered: U8_2D) -> None:
    """Mark the four pixels around each point, on a level with a border of one pixel."""
    last_row, last_column = len(covered) - 2, covered.shape[1] - 2
    for index in range(len(points)):
        column = np.uint64(min(int((points[index, 0] + 0.5) * scale + 0.5), last_column))
        row = np.uint64(min(int((points[index, 1] + 0.5) * scale + 0.5), last_row))
        right, below = column + np.uint64(1), row + np.uint64(1)
        covered[row, column] = covered[row, right] = covered[below, column] = covered[below, right] = 1


@kernel
def _drop_covered(table: F32_2D, covered: U8_2D) -> int:
    """Remove the points on marked pixels, and return how many stay."""
    count, shift = np.uint64(0), np.float32(1.5)
    for index in range(len(table)):
        stays = not covered[np.uint32(table[index, Y] + shift), np.uint32(table[index, X] + shift)]
        for column in range(COLUMNS):
            table[count, column] = table[index, column]
        count += np.uint64(stays)
    return int(np.int64(count))
