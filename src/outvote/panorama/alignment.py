"""Bundle adjustment: all photos are placed at once, so that errors do not add up along a chain or around a loop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outvote.numerics.levenberg_marquardt import minimize
from outvote.panorama.links import TOLERANCE
from outvote.panorama.motions import AffineScan, FlatScene, RotatingCamera, ShiftedTiles
from outvote.panorama.photos import undistort
from outvote.viewgraph.graph import Link, SpanningTree, ViewGraph

MOTIONS = {motion.kind: motion for motion in (RotatingCamera(), FlatScene(), AffineScan(), ShiftedTiles())}
POINTS = 96  # taken from each link; more would not change the alignment
NOISE = 0.001  # units; beyond it, the loss grows only linearly
MOST_STEPS = 60  # several times what a full sphere needs
LEAST_GAIN = 0.003  # share of the loss; a step that gains less moves no match visibly, and is the last
LENS_STIFFNESS = 0.05  # holds the distortion at zero where the matches leave it open
# Homographies also absorb parallax, so they always fit best. Another kind will do within so many times their error.
SCAN_ALLOWANCE = 1.25  # a scan has no parallax to absorb
ROTATION_ALLOWANCE = 2.0  # a camera in the hand always has some
INVISIBLE = 0.0002  # units; nobody could see so small a further error
STEEPEST_PLANE = 5.0  # how much larger one photo may come out on a plane than another

Placed = tuple[np.ndarray, float]  # the placements, and the distortion


class Alignment(NamedTuple):
    """The photos' placements, their lens's distortion, and for each link the median error in units.

    `absorbed` is the share of the matches' squared noise that the unknowns have taken up.
    """

    motion: FlatScene
    placements: np.ndarray
    distortion: float
    errors: np.ndarray
    absorbed: float

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    def is_within(self, allowance: float, other: "Alignment") -> bool:
        """Return whether the error is at most so many times another's, once both are rid of their overfitting."""
        ours, theirs = (each.error / math.sqrt(1 - each.absorbed) for each in (self, other))
        return ours <= allowance * theirs + INVISIBLE


def align(graph: ViewGraph, kind: str | None, known: Alignment) -> tuple[Alignment, dict[str, float]]:
    """Return the alignment of the given or else the simplest sufficient kind, and the error of each kind tried.

    One alignment of the graph is `known` already.
    """
    kinds = MOTIONS if kind is None else [kind]
    found = {each: known if each == known.motion.kind else adjust(MOTIONS[each], graph) for each in kinds}
    return found[kind] if kind else _simplest(**found), {name: each.error for name, each in found.items()}


def _simplest(translation: Alignment, affine: Alignment, rotation: Alignment, flat: Alignment) -> Alignment:
    """A scan is also a rotation with an endless lens, so it is asked first."""
    for scan in translation, affine:
        if scan.is_within(SCAN_ALLOWANCE, flat):
            return scan
    nearness = flat.placements[:, 2, 2] / np.cbrt(np.linalg.det(flat.placements))
    too_wide = nearness.max() > STEEPEST_PLANE * nearness.min() and rotation.error < TOLERANCE
    return rotation if too_wide or rotation.is_within(ROTATION_ALLOWANCE, flat) else flat


def adjust(motion: FlatScene, graph: ViewGraph) -> Alignment:
    """Minimize the transfer errors of all links, in both directions."""
    tree, problem = graph.spanning_tree(), _Transfers(motion, graph)
    placements, distortion = minimize(problem, (_chain(motion, graph, tree), 0.0), MOST_STEPS, LEAST_GAIN)
    errors = np.sqrt(problem.squared_errors(placements, distortion)).reshape(2, len(graph.links), -1)
    if not isinstance(motion, RotatingCamera):
        placements = np.linalg.solve(placements[tree.root], placements)
    unknowns = motion.generators(placements).shape[1] * (graph.size - 1)
    equations = 2 * sum(min(link.strength, POINTS) for link in graph.links.values())
    return Alignment(
        motion, placements, distortion, np.median(errors, axis=(0, 2)), unknowns / max(equations, unknowns + 1)
    )


def _chain(motion: FlatScene, graph: ViewGraph, tree: SpanningTree) -> np.ndarray:
    """Return first placements, by chaining the links of the spanning tree."""
    placements = np.tile(motion.anchor(graph.links.values()), (graph.size, 1, 1))
    for photo, parent in tree.parents.items():
        link = graph.links[min(photo, parent), max(photo, parent)]
        x1, x2 = _sample(link)
        step, points = (link.matrix, x1) if photo < parent else (np.linalg.inv(link.matrix), x2)
        placements[photo] = motion.nearest(placements[parent] @ step, undistort(points, 0))
    return placements


def _sample(link: Link) -> tuple[np.ndarray, np.ndarray]:
    return link.points(np.arange(POINTS) * link.strength // POINTS)


class _Transfers:
    """Each link's points, carried from a source photo into a target. Arrays are (links, points, ...)."""

    def __init__(self, motion: FlatScene, graph: ViewGraph) -> None:
        self.motion = motion
        first, second = np.array(list(graph.links)).T
        x1, x2 = np.stack([_sample(link) for link in graph.links.values()], axis=1)
        self.sources, self.targets = np.concatenate([first, second]), np.concatenate([second, first])
        self.starts, self.ends = np.concatenate([x1, x2]), np.concatenate([x2, x1])
        self.start_squares, self.end_squares = (np.sum(x * x, axis=2, keepdims=True) for x in (self.starts, self.ends))

    def _carry(self, placements: np.ndarray, distortion: float) -> tuple[np.ndarray, ...]:
        maps = np.linalg.solve(placements[self.targets], placements[self.sources])
        rays = np.concatenate([self.starts, 1 + distortion * self.start_squares], axis=2)
        carried, bend = rays @ maps.swapaxes(1, 2), 1 + distortion * self.end_squares
        ideal = carried[..., :2] / carried[..., 2:]
        return ideal * bend - self.ends, maps, rays, carried, ideal, bend

    def squared_errors(self, placements: np.ndarray, distortion: float) -> np.ndarray:
        return np.sum(self._carry(placements, distortion)[0] ** 2, axis=2)

    def cost(self, state: Placed) -> float:
        return 2 * NOISE * np.sqrt(self.squared_errors(*state) + NOISE**2).sum() + (LENS_STIFFNESS * state[1]) ** 2

    def linearize(self, state: Placed) -> Callable[[float], Placed]:
        placements, distortion = state
        generators = self.motion.generators(placements)
        normal, gradient = self._normal_equations(placements, distortion, generators)

        def take_step(damping: float) -> Placed:
            step = -np.linalg.solve(normal + np.diag(damping * np.diag(normal) + 1e-12), gradient)
            changes = np.einsum("nk,nkij->nij", step[:-1].reshape(len(placements), -1), generators)
            moved = [self.motion.nearest(each, np.eye(3) + (0, 0, 1)) for each in placements + placements @ changes]
            return np.array(moved), distortion + step[-1]

        return take_step

    def _normal_equations(
        self, placements: np.ndarray, distortion: float, generators: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the normal matrix and the gradient, for every photo's step and then the distortion's."""
        residuals, maps, rays, carried, ideal, bend = self._carry(placements, distortion)
        count, freedoms = generators.shape[:2]
        # How the carried point moves with each unknown: (links, unknowns, 3, points).
        moves = np.concatenate(
            [
                maps[:, None] @ generators[self.sources] @ rays.swapaxes(1, 2)[:, None],
                -generators[self.targets] @ carried.swapaxes(1, 2)[:, None],
                (maps[:, :, 2:] * self.start_squares.swapaxes(1, 2))[:, None],
            ],
            axis=1,
        )
        slopes = moves[:, :, :2] - ideal.swapaxes(1, 2)[:, None] * moves[:, :, 2:]
        slopes *= (bend / carried[..., 2:]).swapaxes(1, 2)[:, None]
        slopes[:, -1] += (ideal * self.end_squares).swapaxes(1, 2)
        weights = (1 + np.sum(residuals**2, axis=2) / NOISE**2) ** -0.25
        rows = np.concatenate([slopes, residuals.swapaxes(1, 2)[:, None]], axis=1) * weights[:, None, None]
        rows = rows.reshape(*rows.shape[:2], -1)
        own, last = np.arange(count * freedoms).reshape(count, -1), count * freedoms
        places = np.hstack([own[self.sources], own[self.targets], np.tile([last, last + 1], (len(rows), 1))])
        sums = np.zeros((last + 2, last + 2))
        np.add.at(sums, (places[:, :, None], places[:, None]), rows @ rows.swapaxes(1, 2))
        sums[last, last:] += LENS_STIFFNESS**2 * np.array([1, distortion])
        return sums[:-1, :-1], sums[:-1, -1]
