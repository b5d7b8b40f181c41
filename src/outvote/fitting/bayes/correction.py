"""This module estimates a model together with the true positions of its points (errors in variables)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from outvote.consensus.contract import Family, ModelType
from outvote.consensus.estimator import EXACT, Curvature, Estimator, Evaluator
from outvote.fitting.arguments import as_arrays, as_family
from outvote.fitting.bayes.likelihood import Likelihood, outlier_extent
from outvote.fitting.result import Fit
from outvote.models.custom import Custom

# Model, noise and memberships converge within this many rounds.
MOST_ROUNDS = 50
# A step that moves the model, or a point, by less than this share of sigma is the last.
CONVERGED = 1e-4
# An inlier needs two projections, and a far outlier gets this many.
LAST_PROJECTIONS = 12


@dataclass(frozen=True, eq=False)
class Correction(Generic[ModelType]):
    """A correction holds a model, and the points on it that most likely gave rise to the data.

    Attributes:
        model: The model that minimizes the squared `residuals`, each weighted by its `posterior`.
        points: The nearest rows that fit `model` exactly, for each array of the data. They are NaN where none was
            found.
        residuals: Each row's distance to its corrected one, over all arrays: the reprojection error.
        posterior: Each row's probability of being an inlier.
        sigma: The noise of one measured coordinate.
    """

    model: ModelType
    points: tuple[np.ndarray, ...]
    residuals: np.ndarray
    posterior: np.ndarray
    sigma: float

    def __repr__(self) -> str:
        return f"<Correction: about {self.posterior.sum():,.0f} of {len(self.posterior):,} rows are inliers.>"


def errors_in_variables(fit: Fit[ModelType], /, *data: Any, family: Any = None) -> Correction[ModelType]:
    """Refine the model of `fit` together with corrected points, given the data that it was fitted to.

    This is the maximum of the likelihood for Gaussian inliers among even outliers. Gauss-Helmert steps, which
    eliminate the points, take turns with the estimates of the noise and of each point's membership.

    A fit remembers what was `given`, such as a camera, unless it had a prior or was read from JSON. Then pass the
    first argument of `fit` again, as `family`.
    """
    family, arrays = _check(fit, data, family)
    with Estimator(family, arrays) as estimator:
        evaluator = Evaluator(family, estimator.frame)
    frame, unit, measured = evaluator.frame, evaluator.unit, evaluator.points(arrays)
    vector, sigma = family.from_model(fit.model, frame), max(fit.sigma / unit, EXACT)
    extent = outlier_extent(fit.residuals / unit, 2 * fit.threshold / unit, family.codimension, default=1.0)
    with np.errstate(invalid="ignore", over="ignore"):  # rows with NaN or infinity stay so
        adjustment = _Adjustment(evaluator, measured)
        for _ in range(MOST_ROUNDS):
            adjustment.project(vector)
            posterior, _ = Likelihood(family.codimension, sigma, extent).memberships(adjustment.errors)
            delta, movement, variance = adjustment.solve(posterior)
            vector = evaluator.stepped(vector, delta[None])[0]
            before, sigma = sigma, max(math.sqrt(variance), EXACT) if variance >= 0 else sigma
            if max(movement, abs(sigma - before)) < CONVERGED * sigma:
                break
        corrected = adjustment.converged_points(vector, CONVERGED * sigma)
        errors = np.nan_to_num(((measured - corrected) ** 2).sum(axis=0), nan=np.inf, posinf=np.inf)
    posterior, _ = Likelihood(family.codimension, sigma, extent).memberships(errors)
    points = np.hsplit(corrected.T * frame.scale + frame.center, np.cumsum([array.shape[1] for array in arrays])[:-1])
    shaped = tuple(part.reshape(np.shape(given)) for part, given in zip(points, data, strict=True))
    return Correction(family.to_model(vector, frame), shaped, np.sqrt(errors) * unit, posterior, sigma * unit)


def _check(fit: Fit[Any], data: tuple[Any, ...], kind: Any) -> tuple[Family[Any], Sequence[np.ndarray]]:
    if not isinstance(fit, Fit):
        raise TypeError(f"The first argument must be the result of outvote.fit, not {fit!r:.60}.")
    if fit.model is None:
        raise ValueError(f"There is no model to refine. {fit.reason}")
    if isinstance(fit.model, Custom):
        raise TypeError("The points of a CustomFamily cannot be corrected: that takes a compiled Family.")
    remembered = fit._uncertainty.family if isinstance(fit._uncertainty, Curvature) else type(fit.model)
    family, arrays = as_arrays(as_family(kind or remembered), data)
    if len(arrays[0]) != len(fit.residuals):
        raise ValueError(f"The data have {len(arrays[0])} rows, but the fit was made from {len(fit.residuals)}.")
    if family.columns(arrays) is not arrays:
        raise ValueError(
            f"The points of this {family.name} cannot be corrected: it is fitted to derived columns, as with a lens."
        )
    return family, arrays


class _Adjustment:
    """A Gauss-Helmert adjustment holds the corrected points, and the residuals and derivatives at them."""

    def __init__(self, evaluator: Evaluator, measured: np.ndarray) -> None:
        self.evaluator, self.family = evaluator, evaluator.family
        self.measured = self.corrected = measured

    def project(self, vector: np.ndarray) -> None:
        """Move each corrected point to the nearest one on the model's tangent space."""
        self.corrected, self.rows = self.evaluator.correct(self.measured, self.corrected, vector)
        self.errors = (self.rows[:, 0] ** 2).sum(axis=0)

    def solve(self, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Return the model's step, how far it moves a typical inlier, and the noise's variance.

        The variance is NaN if too few points show it.
        """
        near = weights > 1e-12
        rows = self.rows[:, :, near] * np.sqrt(weights[near])
        products = (rows @ rows.transpose(0, 2, 1)).sum(axis=0)
        delta = -np.linalg.lstsq(products[1:, 1:], products[1:, 0])[0]
        observations = weights.sum() * self.family.codimension
        redundancy = observations - self.family.freedoms
        movement = math.sqrt(abs(delta @ products[1:, 0]) / max(observations, 1.0))
        return delta, movement, products[0, 0] / redundancy if redundancy >= 1 else math.nan

    def converged_points(self, vector: np.ndarray, tolerance: float) -> np.ndarray:
        """Project the points until they converge on the model, and return them, with NaN for those that do not."""
        for _ in range(LAST_PROJECTIONS):
            before = self.corrected
            self.project(vector)
            moving = np.abs(self.corrected - before).max(axis=0) > tolerance
            if not moving.any():
                break
        return np.where(moving, np.nan, self.corrected)
