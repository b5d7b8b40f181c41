"""Placing all photos at once, so that errors do not add up along a chain or around a loop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outvote.panorama.links import TOLERANCE, Graph, Link, group_labels
from outvote.panorama.motions import AffineScan, FlatScene, RotatingCamera
from outvote.panorama.photos import undistort

MOTIONS = {motion.kind: motion for motion in (RotatingCamera(), FlatScene(), AffineScan())}
NOISE = 0.001  # units; beyond it, the loss grows only linearly
MOST_STEPS, SETTLED = 60, 0.003  # a step that gains less than this share of the loss is the last
LENS_STIFFNESS = 0.05  # holds the distortion at zero where the matches leave it open
# Homographies also absorb parallax, so they always fit best. Another kind will do unless its error is this many
# times theirs, plus a little that nobody could see.
AFFINE_ALLOWANCE, ROTATION_ALLOWANCE, INVISIBLE = 1.25, 2.0, 0.0002
STEEPEST_PLANE = 5.0  # how much larger one photo may come out on a plane than another


class Alignment(NamedTuple):
    """The photos' placements, their lens's distortion, and for each link the median error in units."""

    motion: FlatScene
    placements: np.ndarray
    distortion: float
    errors: np.ndarray

    @property
    def error(self) -> float:
        return float(self.errors.mean())


def align(count: int, links: Sequence[Link], kind: str | None) -> tuple[Alignment, dict[str, float]]:
    """The alignment of the given or else of the simplest sufficient kind, and the error of each kind that was tried."""
    flat, graph = _without_false_links(Graph.of(count, links))
    if kind is not None:
        chosen = flat if kind == "flat" else adjust(MOTIONS[kind], graph)
        return chosen, {kind: chosen.error}
    affine, rotation = adjust(MOTIONS["affine"], graph), adjust(MOTIONS["rotation"], graph)
    errors = {each.motion.kind: each.error for each in (rotation, flat, affine)}
    # A scan is also a rotation with an endless lens, so it is asked first.
    if affine.error <= AFFINE_ALLOWANCE * flat.error + INVISIBLE:
        return affine, errors
    nearness = flat.placements[:, 2, 2] / np.cbrt(np.linalg.det(flat.placements))
    too_wide = nearness.max() > STEEPEST_PLANE * nearness.min() and rotation.error < TOLERANCE
    return rotation if too_wide or rotation.error <= ROTATION_ALLOWANCE * flat.error + INVISIBLE else flat, errors


def _without_false_links(graph: Graph) -> tuple[Alignment, Graph]:
    """Repeated things, such as windows, link photos that do not overlap. The other links contradict that."""
    while True:
        flat, count = adjust(MOTIONS["flat"], graph), graph.size
        worst = int(flat.errors.argmax())
        others = [link for index, link in enumerate(graph.links) if index != worst]
        if flat.errors[worst] <= TOLERANCE or group_labels(count, others).any():
            return flat, graph
        graph = Graph.of(count, others)


def adjust(motion: FlatScene, graph: Graph) -> Alignment:
    """Levenberg-Marquardt on the transfer errors of all links, in both directions."""
    placements, links, count = _chain(motion, graph), graph.links, graph.size
    problem, distortion, damping = _Transfers(links), 0.0, 1e-6
    loss, errors = problem.measure(placements, distortion)
    for _ in range(MOST_STEPS):
        generators = motion.generators(placements)
        normal, gradient = problem.linearize(placements, distortion, generators)
        while damping < 1e3:
            step = -np.linalg.solve(normal + np.diag(damping * np.diag(normal) + 1e-12), gradient)
            moved = placements + placements @ np.einsum("nk,nkij->nij", step[:-1].reshape(count, -1), generators)
            moved = np.array([motion.nearest(placement, np.eye(3) + (0, 0, 1)) for placement in moved])
            new_loss, new_errors = problem.measure(moved, distortion + step[-1])
            if new_loss <= loss:
                break
            damping *= 10
        else:
            break
        settled = loss - new_loss <= SETTLED * loss
        placements, distortion, loss, errors, damping = moved, distortion + step[-1], new_loss, new_errors, damping / 5
        if settled:
            break
    if not isinstance(motion, RotatingCamera):
        placements = np.linalg.solve(placements[graph.middle], placements)
    return Alignment(motion, placements, distortion, np.median(errors.reshape(2, len(links), -1), axis=(0, 2)))


def _chain(motion: FlatScene, graph: Graph) -> np.ndarray:
    """First placements, link by link along the tree."""
    links = graph.links
    placements, by_pair = np.tile(motion.anchor(links), (graph.size, 1, 1)), {link[:2]: link for link in links}
    for photo, parent in graph.parents.items():
        link = by_pair[min(photo, parent), max(photo, parent)]
        step, points = (link.homography, link.x1) if link.first == photo else (np.linalg.inv(link.homography), link.x2)
        placements[photo] = motion.nearest(placements[parent] @ step, undistort(points, 0))
    return placements


class _Transfers:
    """Each link's points, carried from a source photo into a target. Arrays are (links, points, ...)."""

    def __init__(self, links: Sequence[Link]) -> None:
        first, second, _, x1, x2, _ = map(np.array, zip(*links, strict=True))
        self.sources, self.targets = np.concatenate([first, second]), np.concatenate([second, first])
        self.starts, self.ends = np.concatenate([x1, x2]), np.concatenate([x2, x1])
        self.start_squares, self.end_squares = (np.sum(x * x, axis=2, keepdims=True) for x in (self.starts, self.ends))

    def _carry(self, placements: np.ndarray, distortion: float) -> tuple[np.ndarray, ...]:
        maps = np.linalg.solve(placements[self.targets], placements[self.sources])
        rays = np.concatenate([self.starts, 1 + distortion * self.start_squares], axis=2)
        carried, bend = rays @ maps.swapaxes(1, 2), 1 + distortion * self.end_squares
        ideal = carried[..., :2] / carried[..., 2:]
        return ideal * bend - self.ends, maps, rays, carried, ideal, bend

    def measure(self, placements: np.ndarray, distortion: float) -> tuple[float, np.ndarray]:
        """The loss, and each point's error."""
        squares = np.sum(self._carry(placements, distortion)[0] ** 2, axis=2)
        return 2 * NOISE * np.sqrt(squares + NOISE**2).sum() + (LENS_STIFFNESS * distortion) ** 2, np.sqrt(squares)

    def linearize(self, placements: np.ndarray, distortion: float, generators: np.ndarray) -> tuple[np.ndarray, ...]:
        """The normal matrix and the gradient, for every photo's step and then the distortion's."""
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
