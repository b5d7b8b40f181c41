"""A scikit-learn regressor that runs `fit(Regression, X, y)`."""

import warnings
from typing import Any, Self

import numpy as np

from outvote.fitting.fit import fit
from outvote.io.extras import require
from outvote.models.tables.regression import Regression

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class DoubtfulFitWarning(UserWarning):
    """The regression predicts, but its status is not `"ok"`. The message is the reason."""


class RobustRegressor(RegressorMixin, BaseEstimator):
    """This is linear regression that ignores outliers, in place of `RANSACRegressor`.

    The parameters are those of `fit`.

    Attributes:
        coef_, intercept_: The model.
        inlier_mask_: The training rows that it rests on.
        n_trials_: Samples drawn.
        result_: The whole `Fit`, with its status, noise and covariance.
    """

    def __init__(
        self,
        *,
        threshold: float | None = None,
        sigma: float | None = None,
        confidence: float = 0.99,
        max_iterations: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.threshold, self.sigma, self.confidence = threshold, sigma, confidence
        self.max_iterations, self.random_state = max_iterations, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the regression. Raise ValueError if there is no model, and warn if it is doubtful."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        options = self.get_params()
        seed = int(check_random_state(options.pop("random_state")).randint(2**31 - 1))
        result = fit(Regression, X, y, seed=seed, **options)
        if result.model is None:
            raise ValueError(result.reason)
        if not result:
            warnings.warn(result.reason, DoubtfulFitWarning, stacklevel=2)
        self.result_, self.inlier_mask_, self.n_trials_ = result, result.inliers, result.iterations
        self.coef_, self.intercept_ = result.model.coefficients, result.model.intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the response for each row."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
