"""Robust sparse bundle adjustment: Levenberg-Marquardt on the cameras, with the points eliminated."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outvote.numerics.levenberg_marquardt import LEAST_DAMPING, minimize
from outvote.reconstruction.adjustment import schur
from outvote.reconstruction.adjustment.schur import BLOCK, Layout, Observations, Unknowns

MOST_DENSE_BLOCKS = 120  # beyond this, few cameras share points, and a sparse solver is faster


class LensPrior(NamedTuple):
    """What is believed of each lens beforehand: a deviation from `mean`, times `weight`, counts as a residual."""

    mean: np.ndarray
    weight: np.ndarray


def reprojection_errors(unknowns: Unknowns, seen: Observations) -> np.ndarray:
    """For each observation, in pixels."""
    schur.measure(unknowns, seen, errors := np.empty(len(seen.views)))
    return errors


def adjust(
    unknowns: Unknowns,
    seen: Observations,
    free_views: np.ndarray,
    prior: LensPrior | None,
    loss_scale: float,
    iterations: int = 30,
    least_gain: float = 1e-4,
) -> Unknowns:
    """Move the points, the poses in the mask `free_views`, and the lenses if they have a `prior`.

    Args:
        loss_scale: The residual at which Cauchy's loss halves an observation's weight.
        least_gain: It ends after a step that lowers the cost by a smaller share.
    """
    return minimize(_Problem(unknowns, seen, free_views, prior, loss_scale), unknowns, iterations, least_gain)


def focal_variances(unknowns: Unknowns, seen: Observations, prior: LensPrior, loss_scale: float) -> np.ndarray:
    """For residuals of unit variance; zero for a lens that sees nothing."""
    problem = _Problem(unknowns, seen, np.ones(len(unknowns.poses), bool), prior, loss_scale)
    matrices, gradient = problem.normal_equations(unknowns, LEAST_DAMPING)
    picks = (np.arange(len(gradient))[:, None] == BLOCK * problem.layout.lens_blocks).astype(float)
    return np.sum(picks * problem.solve(matrices, picks), axis=0)


def _turns(steps: np.ndarray) -> np.ndarray:
    """Rotations by about these vectors (Cayley's map)."""
    halves = np.cross(np.eye(3), steps[:, None] / 2)
    return np.linalg.solve(np.eye(3) - halves, np.eye(3) + halves)


class _Problem:
    def __init__(
        self, unknowns: Unknowns, seen: Observations, free_views: np.ndarray, prior: LensPrior | None, loss_scale: float
    ) -> None:
        self.seen, self.prior, self.loss_scale = seen, prior, loss_scale
        views, lenses = len(unknowns.poses), len(unknowns.lenses)
        self.free = np.concatenate([free_views, np.full(lenses, prior is not None)])
        self.free &= np.concatenate([np.bincount(seen.views, None, views), np.bincount(seen.lenses, None, lenses)]) > 0
        blocks, self.count = np.where(self.free, np.cumsum(self.free) - 1, -1), int(self.free.sum())
        self.layout = Layout(blocks[:views], blocks[views:], np.zeros((self.count, self.count), np.int32))
        schur.mark_joined(seen, self.layout)
        self.rows, self.columns = np.nonzero(self.layout.slots)
        self.layout.slots[self.rows, self.columns] = np.arange(len(self.rows))

    def cost(self, unknowns: Unknowns) -> float:
        residuals = reprojection_errors(unknowns, self.seen) * self.seen.precisions / self.loss_scale
        total = self.loss_scale**2 * np.log1p(residuals * residuals).sum()
        if self.prior is not None:
            total += np.sum(((unknowns.lenses - self.prior.mean) * self.prior.weight) ** 2)
        return float(total)

    def normal_equations(self, unknowns: Unknowns, damping: float) -> tuple[np.ndarray, np.ndarray]:
        matrices, gradient = schur.eliminate_points(
            unknowns, self.seen, self.layout, self.loss_scale, damping, len(self.rows)
        )
        diagonal, views = (self.layout.slots.diagonal()[:, None], range(BLOCK), range(BLOCK)), len(unknowns.poses)
        matrices[diagonal] = matrices[diagonal] * (1 + damping) + 1e-12
        if self.prior is not None:
            weights, slopes = np.zeros((2, len(self.free), BLOCK))
            weights[views:] = self.prior.weight**2
            slopes[views:] = weights[views:] * (unknowns.lenses - self.prior.mean)
            matrices[diagonal] += weights[self.free]
            gradient += slopes[self.free]
        return matrices, gradient.ravel()

    def linearize(self, unknowns: Unknowns) -> Callable[[float], Unknowns]:
        """The points are eliminated under the damping, so no work is shared between two dampings."""
        return functools.partial(self.step, unknowns)

    def step(self, unknowns: Unknowns, damping: float) -> Unknowns:
        steps, views = np.zeros((len(self.free), BLOCK)), len(unknowns.poses)
        steps[self.free] = -self.solve(*self.normal_equations(unknowns, damping)).reshape(-1, BLOCK)
        points = schur.move_points(unknowns, self.seen, steps[:views], steps[views:], self.loss_scale, damping)
        poses = _turns(steps[:views, :3]) @ unknowns.poses
        poses[:, :, 3] += steps[:views, 3:]
        return Unknowns(poses, unknowns.lenses + steps[views:], points)

    def solve(self, matrices: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        size = len(gradient)
        if self.count <= MOST_DENSE_BLOCKS:
            dense = np.zeros((self.count, BLOCK, self.count, BLOCK))
            dense[self.columns, :, self.rows], dense[self.rows, :, self.columns] = matrices.swapaxes(1, 2), matrices
            return np.linalg.solve(dense.reshape(size, size), gradient)
        from scipy import sparse
        from scipy.sparse.linalg import splu

        halved = matrices * np.where(self.rows == self.columns, 0.5, 1.0)[:, None, None]
        upper = sparse.bsr_array(
            (halved, self.columns, np.searchsorted(self.rows, range(self.count + 1))), (size, size)
        )
        # The matrix is positive definite, so it needs no pivoting, which would fill it in.
        return splu((upper + upper.T).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(gradient)
