"""`ShapeTemplate`: the generalized Hough transform (Ballard 1981) over position, rotation and scale."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.hough.detection import Detection, Placement, best_first
from outvote.hough.edgels.errors import ERROR_CORRELATION
from outvote.hough.edgels.extraction import as_edges, filled_as_image, with_threshold
from outvote.hough.edgels.grid import Grid, claimed_points
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.scales import has_coarser, reduced
from outvote.hough.edgels.suppression import STRENGTH
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.options import as_arc, as_sizes
from outvote.hough.templates.alignment import QUALITY, Outline, refine, validate_and_claim
from outvote.hough.templates.local_search import FINE_CELL, direction_map, search_around
from outvote.hough.templates.outline import (
    LEAST_SAMPLES,
    SAMPLE_SPACING,
    clear_points,
    sample_outline,
)
from outvote.hough.templates.voting import CELLS_PER_RADIUS, propose

# Rotations in a whole turn. Half a step moves the outline's farthest point by about half a cell.
TURNS = 50
# The ratio of neighbouring scales, likewise.
SCALE_STEP = 1.12
# Pixels. A smaller shape is a blob.
LEAST_RADIUS = 6.0
# Pixels. A larger copy is sought at a coarser level, where the band is the 1% by which real copies differ.
LARGEST_RADIUS = 128.0
# A copy that is so many times as large as its template is sought at a coarser level too, where their edges are alike.
LARGEST_ZOOM = 1.6
# Pixels along the shorter side of a template's coarsest level, and the radius below which an image is not reduced.
SMALLEST_TEMPLATE = 24
# The share of its gradient that a fine edge keeps when a copy is resampled.
FADING = 0.7
# Rotations times scales that refinement could tell apart.
POSES_PER_PIXEL = 1000
# Peaks of one scale that may fail in a row before the rest are given up, and as many again for each megapixel.
MOST_TRIALS = 10
# The highest peaks of a scale, around which the search goes on if they fail. Each takes as long as ten alignments.
SEARCHED_PEAKS = 4
# The quality from which no pose nearby can be clearly better.
CLEAR_QUALITY = 0.95
# The share of an image's automatic threshold down to which a template's faint edges are sought in it.
FAINTEST = 0.2
# Steps of scale by which alignment may move a pose. Further on, another level of the template must judge it.
MOST_DRIFT = 2.5
# The share of a copy's radius and of its scale within which a copy at another level is the same one.
SAME_COPY = 0.15


class Level(NamedTuple):
    """One level of the image's pyramid."""

    edges: Edges
    grid: Grid
    directions: np.ndarray


class Candidate(NamedTuple):
    """A refined pose, on the level of the image with this index."""

    pose: np.ndarray
    outline: Outline
    level: int


class ShapeTemplate:
    """An outline to look for, whatever its contrast with the background.

    Args:
        template: A picture of the shape, a boolean mask or edge map of it, or (n, 2) points a pixel or less apart.

    Attributes:
        center: The point of the template that a `Placement` locates: the middle of its picture, or of its points.
    """

    def __init__(self, template: Any) -> None:
        edges = as_edges(filled_as_image(template))
        table, clear = clear_points(edges)
        if clear.sum() < LEAST_SAMPLES * SAMPLE_SPACING:
            raise ValueError(
                f"The template has no outline to look for: only {clear.sum()} of its points lie on a curve."
            )
        points = edges.from_canvas(table[clear, :2])
        middle = (points.min(axis=0) + points.max(axis=0)) / 2  # votes go there, the shortest way
        is_picture = not isinstance(template, Edges) and np.shape(template)[1:] != (2,)
        self.center: np.ndarray = (np.array(edges.shape[::-1]) - 1) / 2 if is_picture else middle
        self._middle, self._signed = complex(*(middle - self.center)), edges.has_gradients
        self._levels = [sample_outline(edges, table, clear, middle)]
        self._faintest = float(table[clear, STRENGTH].min()) if edges.has_gradients else math.inf
        self._radius = float(abs(self._levels[0].points).max())
        while has_coarser(edges, SMALLEST_TEMPLATE):
            table, clear = clear_points(edges := reduced(edges))
            if clear.sum() >= 2 * LEAST_SAMPLES * SAMPLE_SPACING:
                self._levels.append(sample_outline(edges, table, clear, middle))

    def outline(self, placement: Placement) -> np.ndarray:
        """Points of the outline, in no order, where `placement` puts them."""
        turn = placement.scale * np.exp(1j * math.radians(placement.angle))
        return ((self._levels[0].points + self._middle) * turn).view(float).reshape(-1, 2) + placement.position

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
        found, (start, span), (low, high) = as_edges(image), as_arc(angles, 360), as_sizes("scales", scales)
        if not 0 < min_coverage <= 1:
            raise ValueError(f"min_coverage must be above 0 and at most 1, not {min_coverage}.")
        # Every search takes its rotations and scales from one lattice, so a narrower one sees the same peaks.
        steps = _steps_around(start % 360 * TURNS / 360, (start % 360 + span) * TURNS / 360)[:TURNS]
        rotations = np.exp(2j * np.pi / TURNS * np.sort(steps % TURNS))
        smallest, largest = (radius * found.unit / self._radius for radius in (LEAST_RADIUS, max(*found.shape, 1)))
        sizes = SCALE_STEP ** _steps_around(
            *(math.log(min(max(end, smallest), largest), SCALE_STEP) for end in (low, high))
        )
        levels, candidates = [self._level_of(found)], []
        for size in sizes[(sizes >= smallest) & (sizes <= largest)].tolist():
            while self._is_too_large(size, levels[-1].edges):
                levels.append(self._level_of(reduced(levels[-1].edges)))
            outline, poses = self._search(levels[-1], size, rotations, float(min_coverage))
            candidates += [Candidate(pose, outline, len(levels) - 1) for pose in poses]

        def is_in_range(candidate: Candidate) -> bool:
            """Refinement may leave the ranges by its own error, and a shape beyond them may attract it."""
            model, slack = self._placement(candidate.pose, levels[candidate.level].edges), 180 / TURNS
            is_turned_so = (model.angle - start + slack) % 360 <= span + 2 * slack
            return is_turned_so and low / SCALE_STEP**0.5 <= model.scale <= high * SCALE_STEP**0.5

        return best_first(self._claim_in_order(levels, list(filter(is_in_range, candidates))))

    def _level_of(self, edges: Edges) -> Level:
        """Prepare a level. Its automatic threshold must not hide edges as faint as the template's."""
        automatic, wanted = edges.threshold or 0, FADING * self._faintest
        lowers = edges._picture and edges._picture.threshold is None and wanted < automatic
        grid = grid_with_normals(with_threshold(edges, max(wanted, FAINTEST * automatic)) if lowers else edges, True)
        return Level(edges, grid, direction_map(grid.points, edges.shape))

    def _is_too_large(self, size: float, level: Edges) -> bool:
        radius, zoom = size * self._radius / level.unit, size * self._levels[0].unit / level.unit
        too_large = radius > LARGEST_RADIUS or (zoom > LARGEST_ZOOM and radius > 2 * SMALLEST_TEMPLATE)
        return too_large and has_coarser(level, SMALLEST_TEMPLATE)

    def _search(
        self, image: Level, size: float, rotations: np.ndarray, min_coverage: float
    ) -> tuple[Outline, np.ndarray]:
        """The poses of about one size that fit, with the template's level whose pixels are most like the image's."""
        level, grid, directions = image
        own = min(self._levels, key=lambda each: abs(math.log(each.unit * size / level.unit)))
        samples = np.column_stack([own.points.real, own.points.imag, own.normals.real, own.normals.imag])
        outline = Outline(samples, own.length, self._signed and level.has_gradients, min_coverage, np.empty((4, 5, 5)))
        zoom, patience = size / level.unit, int(MOST_TRIALS * (1 + math.prod(level.shape) / 1e6))
        poses = propose(grid.points, level.shape, own.r_table, zoom * rotations, zoom * self._radius, min_coverage)
        highest = poses[:SEARCHED_PEAKS].copy()
        refine(grid, outline, poses, self._radius, 1 / CELLS_PER_RADIUS, patience)
        failed = highest[poses[:SEARCHED_PEAKS, QUALITY] < min_coverage]
        # In a repeated pattern, a pose that fits but not wholly may be the neighbour of a copy.
        loose = poses[(poses[:, QUALITY] >= min_coverage) & (poses[:, QUALITY] < CLEAR_QUALITY)][:SEARCHED_PEAKS]
        if len(again := np.concatenate([failed, loose])):
            search_around(directions, samples, again, zoom * self._radius)
            refine(grid, outline, again, self._radius, FINE_CELL / (zoom * self._radius), len(again))
            poses = np.concatenate([poses, again])
        stayed = abs(np.log(np.hypot(poses[:, 2], poses[:, 3]) / zoom)) < MOST_DRIFT * math.log(SCALE_STEP)
        return outline, poses[(poses[:, QUALITY] >= min_coverage) & stayed]

    def _claim_in_order(self, levels: list[Level], candidates: list[Candidate]) -> list[Detection[Placement]]:
        """Let the candidates claim their points, best first, and give those that still stand on what is left."""
        found: list[tuple[int, Detection[Placement]]] = []
        claimed = [0] * len(levels)
        for pose, outline, index in sorted(candidates, key=lambda candidate: -candidate.pose[QUALITY]):
            (level, grid, _), before = levels[index], claimed[index]
            places = math.prod(level.shape) * POSES_PER_PIXEL
            score, claimed[index] = validate_and_claim(grid, outline, pose, places, before)
            if claimed[index] > before:
                model = self._placement(pose, level)
                if not any(other != index and self._is_same_copy(model, one.model) for other, one in found):
                    support = claimed_points(level, grid, before, claimed[index])
                    found.append((index, Detection(model, score, support, *self._errors(pose, outline, level.unit))))
        return [one for _, one in found]

    def _placement(self, pose: np.ndarray, level: Edges) -> Placement:
        turn = complex(pose[2], pose[3])
        position = complex(pose[0], pose[1]) - self._middle * turn
        center = level.from_canvas(np.array([position.real, position.imag]))
        return Placement(center, math.degrees(math.atan2(pose[3], pose[2])) % 360, abs(turn) * level.unit)

    def _is_same_copy(self, first: Placement, second: Placement) -> bool:
        middles = [
            complex(*one.position) + self._middle * one.scale * np.exp(1j * math.radians(one.angle))
            for one in (first, second)
        ]
        return (
            max(abs(middles[0] - middles[1]) / self._radius, abs(first.scale - second.scale)) < SAME_COPY * first.scale
        )

    def _errors(self, pose: np.ndarray, outline: Outline, unit: float) -> tuple[float, float, float]:
        """The errors of the position, the scale and the angle, from the last normal equations of a pose."""
        system, turn = outline.system[2], complex(pose[2], pose[3])
        spacing = abs(turn) * outline.length / len(outline.samples)
        variance = system[4, 4] / (system[0, 0] + system[1, 1]) * max(ERROR_CORRELATION / spacing, 1)
        covariance = variance * np.linalg.pinv(np.tril(system[:4, :4]) + np.tril(system[:4, :4], -1).T)
        (x, y), (a, b) = (self._middle.real, self._middle.imag), pose[2:4] / abs(turn)
        slopes = np.array([[1, 0, -x, y], [0, 1, -y, -x], [0, 0, a, b], [0, 0, -b, a]])
        covariance = slopes @ covariance @ slopes.T
        center, size, angle = np.sqrt([np.linalg.eigvalsh(covariance[:2, :2])[1], *np.diag(covariance)[2:]]).tolist()
        return center * unit, size * unit, math.degrees(angle / abs(turn))


def _steps_around(first: float, last: float) -> np.ndarray:
    """The whole numbers that enclose a range, and one more on each side, where the highest peak of a copy may lie."""
    return np.arange(math.floor(first) - 1, math.ceil(last) + 2)
