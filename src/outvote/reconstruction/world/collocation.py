"""Least-squares collocation: how much of the control points' residuals is a bend of the model, and how much their own.

The residuals are taken to be a similarity, plus errors of the model, plus errors of the marks, plus those of the
survey. The first is free, and the sizes of the second and the last follow from the residuals themselves.
"""

from typing import NamedTuple

import numpy as np

from outvote.reconstruction.mapping.lenses import OVERCONFIDENCE
from outvote.reconstruction.world.alignment import FALSE_ALARM

# The factors by which the model may err more than its covariance says, since no lens is just as its numbers say.
FACTORS = np.geomspace(1, 256, 9)
# Their prior is log-normal around the usual one, and this is the standard deviation of the logarithm.
FACTOR_SPREAD = 1.2
# The standard deviations that a survey may have, as shares of its extent. All are equally likely.
SURVEY_ERRORS = np.geomspace(1e-5, 1e-1, 17)
# Eigenvalues below this share of the largest stand for directions that the other points leave open.
UNDETERMINED = 1e-9


class Posterior(NamedTuple):
    """What some of the points say. Each array has a row for every point, which is zero for the others.

    Attributes:
        weights: The model's covariance times these is the expected error of the model.
        misses: How far each point is from where the others expect it.
        chances: The probability of so large a miss.
    """

    weights: np.ndarray
    misses: np.ndarray
    chances: np.ndarray


class Collocation(NamedTuple):
    """Places (N, 3), their residuals with NaN where unknown, and two covariances (3N, 3N)."""

    places: np.ndarray
    residuals: np.ndarray
    of_model: np.ndarray
    of_marks: np.ndarray

    def without_blunders(self, used: np.ndarray, fewest: int) -> np.ndarray:
        """Take back the unused points that a bend explains, and then leave out those that none does."""
        used, limit = used.copy(), FALSE_ALARM / len(used)
        for point in sorted(np.flatnonzero(~used), key=lambda point: np.nansum(self.residuals[point] ** 2)):
            used[point] = True
            used[point] = self.posterior(used).chances[point] >= limit
        while used.sum() >= fewest and (chances := np.where(used, self.posterior(used).chances, 1)).min() < limit:
            used[chances.argmin()] = False
        return used

    def posterior(self, used: np.ndarray) -> Posterior:
        """Average over both sizes by their restricted likelihood. Each point is tested under that of the others."""
        from scipy.special import chdtrc, softmax

        contrasts, residuals = self._contrasts(used), np.nan_to_num(self.residuals).ravel()
        surveys = (SURVEY_ERRORS[:, None] * np.ptp(self.places, axis=0).max()) ** 2
        logs, pulls, precisions = [], [], []
        for factor in FACTORS:
            values, axes = np.linalg.eigh(contrasts.T @ (factor**2 * self.of_model + self.of_marks) @ contrasts)
            axes, inverses = contrasts @ axes, 1 / (np.maximum(values, 0) + surveys)
            along, prior = residuals @ axes, (np.log(factor / OVERCONFIDENCE) / FACTOR_SPREAD) ** 2
            logs.append((np.log(inverses).sum(axis=1) - inverses @ along**2 - prior) / 2)
            pulls.append(((inverses * along) @ axes.T).reshape(len(surveys), -1, 3))
            axes = axes.reshape(len(used), 3, -1)
            precisions.append(np.einsum("nik,njk,sk->snij", axes, axes, inverses, optimize=True))
        log, pull = np.concatenate(logs), np.concatenate(pulls)
        values, axes = np.linalg.eigh(np.concatenate(precisions))
        known = values > UNDETERMINED * values.max(axis=(1, 2), keepdims=True)
        values, along = np.where(known, values, 1), known * np.einsum("sni,snik->snk", pull, axes)
        squares = np.sum(along**2 / values, axis=2)
        by_all, by_others = softmax(log), softmax(log[:, None] + (squares - np.log(values).sum(axis=2)) / 2, axis=0)
        return Posterior(
            np.tensordot(by_all * FACTORS.repeat(len(surveys)) ** 2, pull, 1),
            np.einsum("sn,snik,snk->ni", by_others, axes, along / values),
            np.sum(by_others * chdtrc(np.maximum(known.sum(axis=2), 1), squares), axis=0),
        )

    def _contrasts(self, used: np.ndarray) -> np.ndarray:
        """Return an orthonormal basis of the changes to the given numbers that no similarity makes."""
        from scipy.linalg import null_space

        offsets = (self.places - self.places.mean(axis=0)) / np.ptp(self.places, axis=0).max()
        shifts, turns = np.eye(3)[:, None] + 0 * offsets, np.cross(np.eye(3)[:, None], offsets)
        given = np.ravel(used[:, None] & np.isfinite(self.residuals))
        return np.eye(len(given))[:, given] @ null_space(np.vstack([shifts, turns, [offsets]]).reshape(7, -1)[:, given])
