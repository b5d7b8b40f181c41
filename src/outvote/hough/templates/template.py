"""`ShapeTemplate`: the generalized Hough transform (Ballard 1981) over position, rotation and scale."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, I64_1D, Strided
from outvote.hough.detection import Detection, Placement, best_first
from outvote.hough.edgels.grid import Grid, claimed_points
from outvote.hough.edgels.points import Edges, edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.options import as_arc, as_sizes
from outvote.hough.templates.alignment import QUALITY, Outline, refine, validate_and_claim
from outvote.hough.templates.voting import CELLS_PER_RADIUS, propose, r_table_of
from outvote.imaging.gray import as_numbers

MOST_SAMPLES = 400  # of the outline, for refinement
SAMPLE_SPACING = 2.0  # pixels
LEAST_SAMPLES = 12
FAINT = 0.25  # of a template's strong edges: fainter ones are texture, which an image need not repeat
# Half a step moves the outline's farthest point by about half a cell.
ANGLE_STEP, SCALE_STEP = 7.2, 1.12
LEAST_RADIUS = 6.0  # pixels: a smaller shape is a blob
POSES_PER_PIXEL = 1000  # rotations times scales that refinement could tell apart
MOST_TRIALS = 150  # peaks in a row that may fail, before the rest are given up


class ShapeTemplate:
    """An outline to look for, whatever its contrast with the background.

    Args:
        template: A picture of the shape, a boolean mask or edge map of it, or (n, 2) points a pixel or less apart.

    Attributes:
        center: The point of the template that a `Placement` locates: the middle of its picture, or of its points.
    """

    def __init__(self, template: Any) -> None:
        array = None if isinstance(template, Edges) else as_numbers(template)
        if array is not None and array.dtype == bool and array.ndim == 2 and _is_filled(array):
            template = array.astype(np.float32)
        found = edges(template)
        table = grid_with_normals(found, True).points.astype(float)
        table = table[table[:, NORMAL_X : NORMAL_Y + 1].any(axis=1)]
        if len(table):
            table = table[table[:, STRENGTH] >= FAINT * np.quantile(table[:, STRENGTH], 0.9)]
        if len(table) < LEAST_SAMPLES * SAMPLE_SPACING:
            raise ValueError(
                f"The template has no outline to look for: only {len(table)} of its points lie on a curve."
            )
        points = found.from_canvas(table[:, :2])
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        is_picture = array is not None and array.shape[1:] != (2,)
        self.center: np.ndarray = (np.array(found.shape[::-1]) - 1) / 2 if is_picture else middle
        order = np.empty(min(MOST_SAMPLES, int(len(points) / SAMPLE_SPACING) // 4 * 4), np.int64)
        _spread_out(points[:, 0], points[:, 1], np.full(len(points), np.inf), order)
        # Complex numbers, so that a product turns and scales them. Votes go to the middle, the shortest way.
        self._middle = complex(*(middle - self.center))
        self._points, self._normals = (points[order] - middle) @ (1, 1j), table[order, 2:4] @ (1, 1j)
        self._radius, self._length = float(abs(self._points).max()), len(points) * found.unit
        self._signed = found.has_gradients

    def outline(self, placement: Placement) -> np.ndarray:
        """Points of the outline, in no order, where `placement` puts them."""
        turn = placement.scale * np.exp(1j * math.radians(placement.angle))
        return ((self._points + self._middle) * turn).view(float).reshape(-1, 2) + placement.position

    def find(
        self,
        image: Any,
        *,
        angles: tuple[float, float] = (0, 360),
        scales: tuple[float, float] = (0.5, 2.0),
        min_coverage: float = 0.75,
    ) -> list[Detection[Placement]]:
        """Find every copy of the shape, best first. A score is minus the log of the false alarms expected.

        Args:
            image: A grey or colour image, a boolean edge map, (n, 2) points along curves, or `Edges`.
            angles: The range of rotations, in degrees from x towards y. It may cross the wrap, as (-20, 20).
            scales: The range of sizes, as multiples of the template's.
            min_coverage: The share of the outline that must be seen. Lower it for shapes that are more hidden.
        """
        found, (start, span), (low, high) = edges(image), as_arc(angles, 360), as_sizes("scales", scales)
        if not 0 < min_coverage <= 1:
            raise ValueError(f"min_coverage must be above 0 and at most 1, not {min_coverage}.")
        grid = grid_with_normals(found, True)
        turns = np.radians(np.linspace(start, start + span, math.ceil(span / ANGLE_STEP) + 1))
        low, high = low / found.unit, high / found.unit
        sizes = np.geomspace(low, high, math.ceil(math.log(high / low, SCALE_STEP)) + 1)
        sizes = sizes[(sizes * self._radius >= LEAST_RADIUS) & (sizes * self._radius <= max(found.shape))]
        r_table = r_table_of(self._points, self._normals, turns)
        peaks = [propose(found, grid, r_table, size, size * self._radius, min_coverage) for size in sizes]
        every = self._verify(found, grid, np.concatenate([np.empty((0, 5)), *peaks]), min_coverage)
        # Refinement may leave the ranges by its own error, and a shape beyond them may attract it.
        return best_first(
            one
            for one in every
            if (one.model.angle - start + ANGLE_STEP / 2) % 360 <= span + ANGLE_STEP
            and low / SCALE_STEP**0.5 <= one.model.scale / found.unit <= high * SCALE_STEP**0.5
        )

    def _verify(self, found: Edges, grid: Grid, peaks: np.ndarray, min_coverage: float) -> list[Detection[Placement]]:
        samples = np.column_stack([self._points.real, self._points.imag, self._normals.real, self._normals.imag])
        signed, area = self._signed and found.has_gradients, math.prod(found.shape)
        outline = Outline(samples, self._length, signed, float(min_coverage), np.empty((2, 5, 5)))
        poses = peaks[np.argsort(-peaks[:, QUALITY], kind="stable")]
        refine(grid, outline, poses, self._radius, 1 / CELLS_PER_RADIUS, int(MOST_TRIALS * (1 + area / 1e6)))
        poses = poses[poses[:, QUALITY] >= min_coverage]
        detections, claimed = [], 0
        for pose in poses[np.argsort(-poses[:, QUALITY], kind="stable")]:
            before, (score, claimed) = claimed, validate_and_claim(grid, outline, pose, area * POSES_PER_PIXEL, claimed)
            if claimed > before:
                turn = complex(pose[2], pose[3])
                position = complex(pose[0], pose[1]) - self._middle * turn
                center = found.from_canvas(np.array([position.real, position.imag]))
                model = Placement(center, math.degrees(np.angle(turn)) % 360, abs(turn) * found.unit)
                detections.append(Detection(model, score, claimed_points(found, grid, before, claimed)))
        return detections


def _is_filled(mask: np.ndarray) -> bool:
    """Whether most true pixels have no false neighbour, as in a silhouette and not in an edge map."""
    inner = mask[1:-1, 1:-1] & mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
    return bool(2 * inner.sum() > mask.sum())


@kernel
def _spread_out(xs: Strided[F64_1D], ys: Strided[F64_1D], distances: F64_1D, order: I64_1D) -> None:
    """Each point chosen is the farthest from those before it, so that any first few cover the outline evenly."""
    chosen = 0
    for place in range(len(order)):
        order[place], x, y, farthest = chosen, xs[chosen], ys[chosen], 0.0
        for index in range(len(xs)):
            distances[index] = min(distances[index], (xs[index] - x) ** 2 + (ys[index] - y) ** 2)
            if distances[index] > farthest:
                chosen, farthest = index, distances[index]
