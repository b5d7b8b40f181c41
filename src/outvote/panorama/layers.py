"""Small copies of the photos on the canvas, on which exposure and seams are decided."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outvote.io import require
from outvote.panorama.canvas import Canvas
from outvote.panorama.photos import Photo

CLIPPED = 250  # gray levels; a value above says nothing about the scene's brightness


@dataclass(frozen=True, eq=False)
class Layer:
    """A photo on a coarse grid of cells, within its box from `start` to `stop` (row, column).

    Attributes:
        cell: The pixels across a cell.
        level: The photo's values in one gray level. Of those, 255 span the photos, whatever their depth.
        colors: In gray levels. They are developed in place.
        originals: The colours as they were in the photo.
        peaks: The brightest channel of those.
        inside: As from `Canvas.warp`.
        squared_radii: The squared distance from the middle of the photo, in units; at most 1.
    """

    start: np.ndarray
    stop: np.ndarray
    cell: int
    level: float
    colors: np.ndarray
    originals: np.ndarray
    peaks: np.ndarray
    inside: np.ndarray
    squared_radii: np.ndarray

    @classmethod
    def of(cls, canvas: Canvas, index: int, small: Photo, cell: int, level: float) -> "Layer":
        """Warp a reduced photo. The box has a spare cell all round, and the grid begins one cell before the canvas."""
        box = canvas.boxes[index, :, ::-1] / cell
        start, stop = np.maximum(np.floor(box[0]), 0).astype(int), np.ceil(box[1]).astype(int) + 2
        ys, xs = (_pixels(np.arange(low, high), cell) for low, high in zip(start, stop, strict=True))
        colors, (x, y, inside) = canvas.warp(index, small, xs, ys, sharp=False)
        colors, (width, height) = colors * np.float32(1 / level), small.size.tolist()
        peaks = np.maximum(np.maximum(colors[..., 0], colors[..., 1]), colors[..., 2])
        squares = ((x - (width - 1) / 2) ** 2 + (y - (height - 1) / 2) ** 2) / small.radius**2
        return cls(start, stop, cell, level, colors.copy(), colors, peaks, inside.copy(), np.minimum(squares, 1))

    @property
    def window(self) -> tuple[slice, ...]:
        """Its place in the whole grid."""
        return tuple(map(slice, self.start, self.stop))

    def part(self, start: np.ndarray, stop: np.ndarray) -> tuple[slice, ...]:
        """Return its own indices for a box of the grid."""
        return tuple(map(slice, np.maximum(start - self.start, 0), np.maximum(stop - self.start, 0)))

    def enlarged(self, values: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """Interpolate values of its cells at consecutive columns and rows of the canvas."""
        cv2, (row, column) = require("cv2", "photos"), (np.array([ys[0], xs[0]]) + 0.5) / self.cell + 0.5 - self.start
        to_cells = np.array([[1 / self.cell, 0, column], [0, 1 / self.cell, row]])
        return cv2.warpAffine(values, to_cells, (len(xs), len(ys)), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)

    def pixels(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the canvas's x of some of its own columns, and the y of some of its rows."""
        return _pixels(columns + self.start[1], self.cell), _pixels(rows + self.start[0], self.cell)


def _pixels(cells: np.ndarray, cell: int) -> np.ndarray:
    return (cells - 0.5) * cell - 0.5


def grid_shape(layers: Sequence[Layer]) -> list[int]:
    """Return the rows and columns of the whole grid."""
    return np.max([layer.stop for layer in layers], axis=0).tolist()


def smooth(values: np.ndarray, cells: int, closed: bool) -> np.ndarray:
    """Blur by a tent that reaches so many cells. The two ends of a `closed` panorama are neighbours."""
    cv2, spare, box = require("cv2", "photos"), cells if closed else 0, (cells | 1, cells | 1)
    values = cv2.copyMakeBorder(values, 0, 0, spare, spare, cv2.BORDER_WRAP) if closed else values
    return cv2.blur(cv2.blur(values, box), box)[:, spare : -spare or None]


def weighted(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the colours times their weights, and the weights as a fourth channel. Such arrays can be added."""
    cv2 = require("cv2", "photos")
    return cv2.merge([*(plane * weights for plane in cv2.split(colors)), weights])


def normalized(sums: np.ndarray) -> np.ndarray:
    """Return the mean colours of what `weighted` gave."""
    cv2 = require("cv2", "photos")
    *planes, weights = cv2.split(sums)
    return cv2.merge([plane / np.maximum(weights, 1e-9) for plane in planes])
