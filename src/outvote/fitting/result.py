"""This module holds the result of a fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from outvote.consensus.contract import ModelType
from outvote.consensus.estimator import Curvature, Status
from outvote.fitting.display import fit_as_html
from outvote.numerics.differences import jacobian

# This share of a parameter's standard deviation is a linear step, and yet far above rounding error.
PROPAGATION_STEP = 1e-3


@dataclass(frozen=True, eq=False, init=False)
class Fit(Generic[ModelType]):
    """A fit holds a model with the verdict on it. It is true only if `status` is `"ok"`.

    Attributes:
        status: `"ok"`; `"degenerate"` if the data fit a whole family of models; `"unverified"` if they agree
            but are too few to rule out chance; `"no_model"`; or, in a batch, `"invalid"`.
        reason: The verdict, as one sentence.
        model: The fitted model. It is None only for `"no_model"` and `"invalid"`.
        residuals: Each row's distance to the model, in the data's units; infinite if it has none.
        threshold: The largest residual of an inlier.
        sigma: The noise of one measured coordinate.
        iterations: The number of samples drawn.
        confidence: The probability that those samples would lead to a model with as many inliers.
        simpler: The fit of the simpler model that the data do determine, if the status is `"degenerate"`.
        twin: A second model that fits as well as `model`, if the status is `"degenerate"` and there is no `simpler`.
    """

    status: Status
    reason: str
    model: ModelType | None
    residuals: np.ndarray
    threshold: float
    sigma: float
    iterations: int
    confidence: float
    simpler: "Fit[Any] | None" = None
    _uncertainty: Curvature | np.ndarray | None = field(default=None, repr=False)
    twin: ModelType | None = None

    def __init__(
        self,
        status: Status,
        reason: str | Callable[[], str],
        model: ModelType | None,
        residuals: np.ndarray,
        threshold: float,
        sigma: float,
        iterations: int,
        confidence: float,
        simpler: "Fit[Any] | None" = None,
        _uncertainty: Curvature | np.ndarray | None = None,
        twin: ModelType | None = None,
    ) -> None:
        # In a third of the time that a frozen dataclass takes to set its fields.
        fields = self.__dict__
        fields["status"], fields["model"], fields["residuals"] = status, model, residuals
        fields["threshold"], fields["sigma"], fields["iterations"] = threshold, sigma, iterations
        fields["confidence"], fields["simpler"], fields["twin"] = confidence, simpler, twin
        fields["_uncertainty"], fields["reason" if isinstance(reason, str) else "_explain"] = _uncertainty, reason
        residuals.setflags(write=False)

    if not TYPE_CHECKING:
        reason = cached_property(lambda fit: fit._explain())  # seldom read, and a twentieth of an easy fit

    def __bool__(self) -> bool:
        return self.status == "ok"

    def __repr__(self) -> str:
        return f"<Fit {self.status}: {self.reason}>"

    def _repr_html_(self) -> str:
        return fit_as_html(self)

    @cached_property
    def inliers(self) -> np.ndarray:
        """Return the mask of the rows with `residuals <= threshold`."""
        mask = self.residuals <= self.threshold
        mask.setflags(write=False)
        return mask

    @cached_property
    def covariance(self) -> np.ndarray | None:
        """Return the covariance of `model.parameters`, in the data's units.

        It is singular along any gauge, such as a matrix's scale.
        """
        return self._uncertainty.covariance() if isinstance(self._uncertainty, Curvature) else self._uncertainty

    def propagate(self, function: Callable[[ModelType], Any]) -> np.ndarray:
        """Return the covariance of `function(model)`, to first order.

        A result of shape (..., k) gives shape (..., k, k), and a number gives its variance. For example,
        `fit.propagate(lambda h: h(points))` holds a 2×2 matrix for each mapped point.
        """
        model: Any = self.model
        if model is None or self.covariance is None:
            raise ValueError(f"There is no covariance to propagate. {self.reason}")
        steps = PROPAGATION_STEP * np.sqrt(np.diag(self.covariance)) + 1e-12 * np.abs(model.parameters) + 1e-100
        slopes = jacobian(lambda parameters: function(model.with_parameters(parameters)), model.parameters, steps)
        return slopes @ self.covariance @ (slopes.swapaxes(-1, -2) if slopes.ndim > 1 else slopes)
