"""Robust sparse bundle adjustment: Levenberg-Marquardt on the cameras, with the points eliminated."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outvote.geometry.turning import turn_each
from outvote.numerics.levenberg_marquardt import FIRST_DAMPING, LEAST_DAMPING, minimize
from outvote.reconstruction.adjustment import schur
from outvote.reconstruction.adjustment.linear import solve_reduced
from outvote.reconstruction.adjustment.parts import map_parts
from outvote.reconstruction.adjustment.schur import BLOCK, Layout, Observations, Unknowns

# Points are triangulated under this damping, which only keeps those with parallel rays from flying off.
TRIANGULATION_DAMPING = 1e-6


class LensPrior(NamedTuple):
    """A lens's deviation from `mean`, times `weight`, counts as a residual. Only the `free` lenses move."""

    mean: np.ndarray
    weight: np.ndarray
    free: np.ndarray


class PositionPrior(NamedTuple):
    """A camera centre's deviation from `mean`, times `weight` along each axis, counts as a residual."""

    mean: np.ndarray
    weight: np.ndarray


class Responses(NamedTuple):
    """How N points depend on the cameras' steps. Covariances are for residuals of unit variance."""

    by_steps: np.ndarray  # (3N, steps): the derivatives
    with_steps: np.ndarray  # (steps, 3N): the covariance between the two
    own: np.ndarray  # (N, 3, 3): each point's covariance if the cameras were exact
    free_step: np.ndarray  # the Gauss-Newton step that the cameras take without those points


def centers_of(poses: np.ndarray) -> np.ndarray:
    """Return where the cameras with these 3×4 matrices stand."""
    return -np.einsum("vij,vi->vj", poses[:, :, :3], poses[:, :, 3])


def reprojection_errors(unknowns: Unknowns, seen: Observations, workers: int | None = 1) -> np.ndarray:
    """Return each observation's error in pixels."""
    errors = np.empty(len(seen.views))
    list(map_parts(lambda part, rows: schur.measure(part, rows, errors), unknowns, seen, workers))
    return errors


def refine_points(unknowns: Unknowns, seen: Observations, loss_scale: float, workers: int | None = 1) -> Unknowns:
    """Take one Gauss-Newton step for each point, with the cameras held."""
    still = np.zeros((max(len(unknowns.poses), len(unknowns.lenses)), BLOCK))
    return unknowns._replace(points=_moved(unknowns, seen, still, still, loss_scale, TRIANGULATION_DAMPING, workers))


def _moved(
    unknowns: Unknowns,
    seen: Observations,
    pose_steps: np.ndarray,
    lens_steps: np.ndarray,
    loss_scale: float,
    damping: float,
    workers: int | None,
) -> np.ndarray:
    def move(part: Unknowns, rows: Observations) -> np.ndarray:
        return schur.move_points(part, rows, pose_steps, lens_steps, loss_scale, damping)

    return np.concatenate(list(map_parts(move, unknowns, seen, workers)))


class Adjustment:
    """The problem of moving the points, the poses in the mask `free_views`, and the lenses that `prior` frees.

    `loss_scale` is the residual at which Cauchy's loss halves an observation's weight. A step that follows a
    successful one is `step_length` times Gauss-Newton's.
    """

    step_length = 1.0

    def __init__(
        self,
        start: Unknowns,
        seen: Observations,
        free_views: np.ndarray,
        prior: LensPrior | None,
        loss_scale: float,
        positions: PositionPrior | None = None,
        workers: int | None = 1,
    ) -> None:
        self.start, self.seen, self.loss_scale = start, seen, loss_scale
        self.positions, self.workers = positions, workers
        views, lenses = len(start.poses), len(start.lenses)
        self.prior = prior or LensPrior(start.lenses, start.lenses, np.zeros(lenses, bool))
        self.views = np.flatnonzero(free_views & (np.bincount(seen.views, None, views) > 0))
        self.lenses = np.flatnonzero(self.prior.free & (np.bincount(seen.lenses, None, lenses) > 0))
        self.count, blocks = len(self.views) + len(self.lenses), np.full(views + lenses, -1)
        blocks[np.append(self.views, views + self.lenses)] = np.arange(self.count)
        self.layout = Layout(blocks[:views], blocks[views:], np.zeros((self.count, self.count), np.int32))
        schur.mark_joined(seen, self.layout)
        self.rows, self.columns = np.nonzero(self.layout.slots)
        self.layout.slots[self.rows, self.columns] = np.arange(len(self.rows))
        self.depths = schur.typical_depths(start, seen)[self.views]

    def solve(self, most_steps: int, least_gain: float) -> Unknowns:
        """Return the minimum. The search ends after a step that lowers the cost by under `least_gain` of it."""
        return minimize(self, self.start, most_steps, least_gain)

    def focal_variances(self, lenses: np.ndarray) -> np.ndarray:
        """Return the variances of these lenses' focal lengths, for residuals of unit variance."""
        matrices, gradient = self._normal_equations(self.start, LEAST_DAMPING)
        lenses, repeats = np.unique(lenses, return_inverse=True)
        picks = (np.arange(gradient.size)[:, None] == BLOCK * self.layout.lens_blocks[lenses]).astype(float)
        return np.abs(np.sum(picks * self._solve_linear(matrices, picks), axis=0))[repeats]

    def responses(self, marks: Observations, points: np.ndarray) -> Responses:
        """Say how further points, which are triangulated from `marks`, depend on the cameras and on those marks."""
        slopes = np.empty((len(marks.views), 3, 2, BLOCK))
        schur.differentiate(self.start._replace(points=points), marks, slopes)
        by_point, owners = slopes[:, 2, :, :3], np.repeat(np.arange(len(points)), np.diff(marks.starts))
        own = np.linalg.inv(np.add.reduceat(by_point.swapaxes(1, 2) @ by_point, marks.starts[:-1]))
        pulls = -own[owners] @ by_point.swapaxes(1, 2)
        sums = np.zeros((len(points), self.count + 1, 3, BLOCK))  # the last block takes what stays fixed
        for kind, blocks in enumerate((self.layout.pose_blocks[marks.views], self.layout.lens_blocks[marks.lenses])):
            np.add.at(sums, (owners, blocks), pulls @ slopes[:, kind])
        by_steps = sums[:, :-1].swapaxes(1, 2).reshape(points.size, -1)
        matrices, gradient = self._normal_equations(self.start, LEAST_DAMPING)
        solved = solve_reduced(matrices, self.rows, self.columns, np.vstack([by_steps, -gradient]).T, exact=True)
        return Responses(by_steps, solved[:, :-1], own, solved[:, -1])

    def cost(self, unknowns: Unknowns) -> float:
        residuals = reprojection_errors(unknowns, self.seen, self.workers) * self.seen.precisions / self.loss_scale
        total = self.loss_scale**2 * np.log1p(residuals * residuals).sum()
        total += np.sum(((unknowns.lenses - self.prior.mean) * self.prior.weight)[self.lenses] ** 2)
        if self.positions is not None:
            total += np.sum(((centers_of(unknowns.poses) - self.positions.mean) * self.positions.weight) ** 2)
        return float(total)

    def linearize(self, unknowns: Unknowns) -> Callable[[float], Unknowns]:
        """The points are eliminated under the damping, so no work is shared between two dampings."""
        return functools.partial(self._step, unknowns)

    def _normal_equations(self, unknowns: Unknowns, damping: float) -> tuple[np.ndarray, np.ndarray]:
        def eliminate(part: Unknowns, seen: Observations) -> tuple[np.ndarray, np.ndarray]:
            return schur.eliminate_points(part, seen, self.layout, self.loss_scale, damping, len(self.rows))

        # Each part fills equations of its own. To add a block of them costs about as much as to eliminate a row.
        parts = map_parts(eliminate, unknowns, self.seen, self.workers, len(self.rows))
        matrices, gradient = next(parts)
        for more_matrices, more_gradient in parts:
            matrices += more_matrices
            gradient += more_gradient
        own, axes, views = self.layout.slots.diagonal(), range(BLOCK), len(self.views)
        matrices[own[:, None], axes, axes] = matrices[own[:, None], axes, axes] * (1 + damping) + 1e-12
        weights = self.prior.weight[self.lenses] ** 2
        matrices[own[views:, None], axes, axes] += weights
        gradient[views:] += weights * (unknowns.lenses - self.prior.mean)[self.lenses]
        if self.positions is not None:  # a shift s moves the centre by -Rᵀ s, and a turn leaves it
            poses, weights = unknowns.poses[self.views], self.positions.weight[self.views] ** 2
            weighted = poses[:, :, :3] * weights[:, None]
            matrices[own[:views], 3:, 3:] += weighted @ poses[:, :, :3].swapaxes(1, 2)
            offsets = centers_of(poses) - self.positions.mean[self.views]
            gradient[:views, 3:] -= np.einsum("vij,vj->vi", weighted, offsets)
        return matrices, gradient.ravel()

    def _step(self, unknowns: Unknowns, damping: float) -> Unknowns:
        steps = -self._solve_linear(*self._normal_equations(unknowns, damping))
        return self.moved(unknowns, steps, damping, self.step_length if damping < FIRST_DAMPING else 1.0)

    def moved(
        self, unknowns: Unknowns, steps: np.ndarray, damping: float = LEAST_DAMPING, length: float = 1.0
    ) -> Unknowns:
        """Focal length and depth trade along a curved valley. So both grow by factors, and the points settle anew."""
        pose_steps, lens_steps = np.zeros((len(unknowns.poses), BLOCK)), np.zeros(unknowns.lenses.shape)
        pose_steps[self.views], lens_steps[self.lenses] = np.split(steps.reshape(-1, BLOCK), [len(self.views)])
        points = _moved(unknowns, self.seen, pose_steps, lens_steps, self.loss_scale, damping, self.workers)
        points += (length - 1) * (points - unknowns.points)
        poses, lenses = unknowns.poses.copy(), unknowns.lenses + length * lens_steps
        poses[self.views] = _orbited(poses[self.views], length * pose_steps[self.views], self.depths)
        lenses[:, 0] = _grown(unknowns.lenses[:, 0], length * lens_steps[:, 0])
        moved = Unknowns(poses, lenses, points)
        return refine_points(moved, self.seen, self.loss_scale, self.workers) if len(self.lenses) else moved

    def _solve_linear(self, matrices: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return solve_reduced(matrices, self.rows, self.columns, gradient, self.workers)


def _orbited(poses: np.ndarray, steps: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Take the steps as turns about the point at each camera's depth, which so stays in view."""
    moved, pivots = poses.copy(), steps[:, 3:] + steps[:, [1, 0, 2]] * (1, -1, 0) * depths[:, None]
    pivots[:, 2] = _grown(depths, pivots[:, 2])
    moved[:, 2, 3] -= depths
    turn_each(moved, steps[:, :3].copy())
    moved[:, :, 3] += pivots
    return moved


def _grown(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Add steps to positive values by way of their logarithms, which keeps them positive."""
    return values * np.exp(np.clip(steps / values, -2, 2))
