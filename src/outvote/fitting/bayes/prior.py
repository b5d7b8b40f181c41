"""This module describes what is believed about a model before the data are seen, and how the data update it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from outvote.consensus.contract import Model
from outvote.consensus.estimator import PROBE, Evaluator
from outvote.fitting.arguments import as_numbers
from outvote.fitting.result import Fit
from outvote.numerics.differences import jacobian
from outvote.numerics.probability import gaussian_quantile

# Gauss-Newton reaches the most probable model within this many steps.
POSTERIOR_STEPS = 6
# A prior is set aside once it would be this unlikely to miss the data by so much. The level is low, since a
# prior that is only somewhat too sure of itself still helps.
CONTRADICTION = 1e-6
# Within this many standard deviations, a point agrees with the prior alone.
GATE = 3.5


class Prior:
    """A prior is an earlier estimate of the model: a `Fit`, or a model with the `covariance` of its `parameters`.

    `drift` says how far the truth may have moved since. It is a covariance to add or, for a `Fit`, a
    distance in the data's units: the root mean square by which its inliers would now be off the model.
    """

    def __init__(self, estimate: Fit[Any] | Model, covariance: Any = None, *, drift: Any = 0.0) -> None:
        fit = estimate if isinstance(estimate, Fit) else None
        self.model: Any = estimate.model if isinstance(estimate, Fit) else estimate
        if not isinstance(self.model, Model):
            raise ValueError(f"A prior needs a model, and {estimate!r:.80} has none.")
        if covariance is None and (fit is None or fit.covariance is None):
            raise ValueError("A prior needs a covariance: give a Fit, or Prior(model, covariance).")
        self.covariance = self._checked(
            "covariance", fit.covariance if fit is not None and covariance is None else covariance
        )
        self.sigma = None if fit is None else fit.sigma
        if np.ndim(drift):
            self.covariance = self.covariance + self._checked("drift", drift)
        elif not 0 <= drift < np.inf or (drift and fit is None):
            raise ValueError("drift must be a covariance or, for a Fit, a distance that is not negative.")
        self.drift, self.support = 0.0 if np.ndim(drift) else float(drift), 0 if fit is None else int(fit.inliers.sum())

    def _checked(self, name: str, matrix: Any) -> np.ndarray:
        matrix, size = as_numbers(name, matrix).astype(float), len(self.model.parameters)
        if matrix.shape != (size, size) or not np.isfinite(matrix).all() or (np.diag(matrix) < 0).any():
            raise ValueError(f"{name} must be a finite {size}×{size} covariance of the model's parameters.")
        return matrix

    def total_covariance(self, freedoms: int) -> np.ndarray:
        """Return the covariance with the drift added.

        A fit's own uncertainty moves its n inliers by sigma² · freedoms / n in the mean square.
        """
        if not (self.drift and self.sigma):
            return self.covariance
        return self.covariance * (1 + self.support * self.drift**2 / (freedoms * self.sigma**2))


class Updated(NamedTuple):
    """An update holds a model's vector, the covariance of its `parameters`, and whether data and prior agree."""

    model: np.ndarray
    covariance: np.ndarray
    agrees: bool


@dataclass
class Belief:
    """A belief is a prior in the engine's terms: a Gaussian over the steps from its model."""

    prior: Prior
    evaluator: Evaluator

    def __post_init__(self) -> None:
        self.family, self.frame = family, frame = self.evaluator.family, self.evaluator.frame
        expected = self.prior.model
        try:
            self.model = family.from_model(expected, frame)
            self.mean = family.to_model(self.model, frame).parameters
            if type(family.to_model(self.model, frame)) is not type(expected):
                raise ValueError
        except (AttributeError, ValueError, ZeroDivisionError):
            raise ValueError(
                f"prior holds a {type(expected).__name__} that is no {family.name} for these data."
            ) from None
        slopes = self._slopes(np.zeros(family.freedoms))
        sizes = np.linalg.norm(slopes, axis=1) + 1e-300  # parameters can differ by many powers of ten
        self.step_from_parameters = np.linalg.pinv(slopes / sizes[:, None], rcond=1e-9) / sizes
        # The caller's model may have another scale or sign than fits give it.
        given = jacobian(
            self._normalized, expected.parameters, PROBE * (np.abs(expected.parameters) + np.minimum(sizes, 1e3))
        )
        carry = self.step_from_parameters @ given
        covariance = carry @ self.prior.total_covariance(family.freedoms) @ carry.T
        self.information = np.linalg.inv(covariance + np.eye(len(covariance)) * (1e-12 * covariance.trace() + 1e-24))
        self.limit = gaussian_quantile(family.freedoms, 1 - CONTRADICTION) ** 2

    def cost(self, model: Model) -> float:
        """Return the negative log prior of a hypothesis. It levels off, since the prior may be plainly wrong."""
        change = min((sign * model.parameters - self.mean for sign in self._signs), key=np.linalg.norm)
        step = self.step_from_parameters @ change
        return min(step @ self.information @ step, self.limit) / 2

    def agreeing(self, points: np.ndarray, sigma: float) -> np.ndarray:
        """Return a mask of the columns of `points` that the prior alone would expect."""
        residuals, slopes = self._linearize(np.zeros(self.family.freedoms), points)
        spread = np.einsum("rpi,ij,rpj->rp", slopes, np.linalg.inv(self.information), slopes) + sigma**2
        return (residuals**2 <= GATE**2 * spread).all(axis=0)

    def update(
        self, inliers: np.ndarray, sigma: float, without_prior: float | None = None, optimum: np.ndarray | None = None
    ) -> Updated:
        """Return the most probable (MAP) model. `without_prior` is the sum of squares of the inliers' own fit.

        With an `optimum`, the inliers count as if they lay exactly on that model.
        """
        step = np.zeros(self.family.freedoms)
        at_optimum = 0.0 if optimum is None else self.evaluator.linearize(inliers, optimum)[:, 0]
        for _ in range(POSTERIOR_STEPS):
            residuals, slopes = self._linearize(step, inliers)
            residuals, slopes = (
                np.nan_to_num((residuals - at_optimum).ravel()) / sigma,
                np.nan_to_num(slopes.reshape(-1, len(step))) / sigma,
            )
            information = self.information + slopes.T @ slopes
            change = -np.linalg.solve(information, slopes.T @ residuals + self.information @ step)
            cost = residuals @ residuals + step @ self.information @ step - change @ information @ change
            step = step + change
            if change @ information @ change < 0.01:
                break
        carry = self._slopes(step)
        agrees = without_prior is None or cost - without_prior / sigma**2 <= self.limit
        return Updated(self._moved(step[None])[0], carry @ np.linalg.solve(information, carry.T), bool(agrees))

    @cached_property
    def _signs(self) -> tuple[int, ...]:
        """Return both signs if the model is the same with either, as a matrix known up to scale is, and else +1."""
        probes = np.random.default_rng(0).normal(size=(self.family.width, 8))
        errors = self.evaluator.errors(probes, [self.model, -self.model])
        return (1, -1) if np.allclose(errors[0], errors[1], atol=0) else (1,)

    def _normalized(self, parameters: np.ndarray) -> np.ndarray:
        vector = self.family.from_model(self.prior.model.with_parameters(parameters), self.frame)
        return self.family.to_model(vector, self.frame).parameters

    def _slopes(self, step: np.ndarray) -> np.ndarray:
        return self.evaluator.parameter_slopes(self.model, step)

    def _moved(self, steps: np.ndarray) -> np.ndarray:
        return self.evaluator.stepped(self.model, steps)

    def _linearize(self, step: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return signed residuals, and their derivatives by the step from the prior's model, not the moved one."""
        models = self._moved(step + np.vstack([np.zeros(len(step)), PROBE * np.eye(len(step))]))
        values = np.stack([self.evaluator.linearize(points, model)[:, 0] for model in models], axis=-1)
        return values[..., 0], (values[..., 1:] - values[..., :1]) / PROBE
