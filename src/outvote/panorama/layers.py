"""Small copies of the photos on the canvas, on which exposure and seams are decided."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outvote.panorama.canvas import Canvas
from outvote.panorama.photos import Photo

CLIPPED = 250  # a level that says nothing about exposure
LEAST_OVERLAP = 20  # cells; the mean of fewer is mostly misalignment


@dataclass(eq=False)
class Layer:
    """A photo on a coarse grid of cells, within its box from `start` to `stop` (row, column)."""

    start: np.ndarray
    stop: np.ndarray
    colors: np.ndarray
    inside: np.ndarray  # as from `Canvas.warp`

    @classmethod
    def of(cls, canvas: Canvas, index: int, photo: Photo, cell: int) -> "Layer":
        """The box has a spare cell all round, and the grid begins one cell before the canvas."""
        box = canvas.boxes[index, :, ::-1] / cell
        start, stop = np.maximum(np.floor(box[0]), 0).astype(int), np.ceil(box[1]).astype(int) + 2
        ys, xs = ((np.arange(low, high) - 0.5) * cell - 0.5 for low, high in zip(start, stop, strict=True))
        colors, inside = canvas.warp(index, photo.reduced(1 / cell), xs, ys, sharp=False)
        return cls(start, stop, colors.astype(np.float32), inside)

    @property
    def window(self) -> tuple[slice, ...]:
        """Return its place in the whole grid."""
        return tuple(map(slice, self.start, self.stop))

    def part(self, start: np.ndarray, stop: np.ndarray) -> tuple[slice, ...]:
        """Return its own indices for a box of the grid."""
        return tuple(map(slice, np.maximum(start - self.start, 0), np.maximum(stop - self.start, 0)))


def exposure_gains(layers: Sequence[Layer]) -> np.ndarray:
    """Return the gain of each photo and channel that makes overlaps equally bright. Their geometric mean is 1."""
    laplacian, sums = np.eye(len(layers)) * 1e-3, np.zeros((len(layers), 3))
    usable = [(layer.inside > 0) & np.all([plane < CLIPPED for plane in layer.colors.T], axis=0).T for layer in layers]
    for (i, first), (j, second) in itertools.combinations(enumerate(layers), 2):
        start, stop = np.maximum(first.start, second.start), np.minimum(first.stop, second.stop)
        if np.any(start >= stop):
            continue
        here, there = first.part(start, stop), second.part(start, stop)
        shared = (usable[i][here] & usable[j][there]).ravel().astype(np.float32)
        if (count := shared.sum()) >= LEAST_OVERLAP:
            one, other = (
                shared @ colors.reshape(-1, 3) + count for colors in (first.colors[here], second.colors[there])
            )
            laplacian[np.ix_([i, j], [i, j])] += count * np.array([[1, -1], [-1, 1]])
            sums[[i, j]] += count * np.outer((1, -1), np.log(other / one))
    return np.exp(np.linalg.solve(laplacian, sums)).astype(np.float32)
