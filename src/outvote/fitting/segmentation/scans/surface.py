"""A region becomes a `Fit` of one of the caller's families."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.estimator import UNDETERMINED, Estimator, Evaluator
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.scans.assignment import REACH
from outvote.fitting.segmentation.scans.course import MOST_FITTED
from outvote.fitting.segmentation.scans.growing import Region, spread_out
from outvote.fitting.segmentation.scans.merging import TOLERANCE
from outvote.fitting.segmentation.scans.shapes import KIND, as_model, measure, shape_of
from outvote.numerics.probability import CAUCHY_SCALE


class Surface(Fit[Any]):
    """It is the fit of one surface in a scan.

    Its residuals and covariance are computed when they are first read, since a scan has hundreds of surfaces.
    """

    def __init__(
        self, family: Family[Any], model: Any, points: np.ndarray, members: np.ndarray, sigma: float, threshold: float
    ) -> None:
        reason = f"The {family.name} holds {len(members):,} of {len(points):,} points, in a thin and even surface."
        super().__init__("ok", reason, model, np.empty(0), threshold, sigma, 0, np.nan)
        del vars(self)["residuals"]
        vars(self).update(_family=family, _points=points, _fitted=spread_out(members, MOST_FITTED))

    _family: Family[Any]
    _points: np.ndarray
    _fitted: np.ndarray

    def distances(self, rows: Any) -> np.ndarray:
        """Return the residuals of some rows."""
        return _distances(self.model, self._points[rows])

    @cached_property
    def residuals(self) -> np.ndarray:  # type: ignore[override]
        residuals = self.distances(slice(None))
        residuals.setflags(write=False)
        return residuals

    @cached_property
    def covariance(self) -> np.ndarray:
        """This is the covariance of least squares on the members, which takes their errors as independent."""
        points = self._points[self._fitted]
        center = points.mean(axis=0)
        evaluator = Evaluator(self._family, Frame(center, np.full(3, np.std(points - center))))
        vector = self._family.from_model(self.model, evaluator.frame)
        slopes = evaluator.linearize(evaluator.points([points]), vector)[0, 1:]
        inverse = np.linalg.pinv(slopes @ slopes.T, UNDETERMINED, hermitian=True)
        chain = evaluator.parameter_slopes(vector, np.zeros(self._family.freedoms))
        return chain @ inverse @ chain.T * (self.sigma / evaluator.unit) ** 2


def fit_surface(
    region: Region,
    families: Sequence[tuple[int, Family[Any]]],
    points: np.ndarray,
    center: np.ndarray,
    members: np.ndarray,
    threshold: float,
) -> tuple[Surface, np.ndarray] | None:
    """Return a region's fit and its members, unless no family allows it. Each family comes with its kind of shape."""
    own = points[members]
    fitted = np.ascontiguousarray(spread_out(own, MOST_FITTED))
    shape = region.shape
    for family in [family for kind, family in families if kind == shape[KIND]]:
        model = as_model(shape, center)
        if family.has_limits:
            with Estimator(family, [fitted]) as estimator:
                width = region.sigma / estimator.unit
                model = estimator.refine(model, CAUCHY_SCALE * width, 1.0).model
        distances = _distances(model, own)
        sigma = float(np.sqrt(distances @ distances / max(len(own) - family.freedoms, 1)))
        if not family.has_limits or sigma < TOLERANCE * region.sigma:
            limit = threshold or min(float(distances.max()), (REACH + 1) * region.sigma)
            members = members[distances <= limit]
            return Surface(family, model, points, members, sigma, limit), members
    return None


def _distances(model: Any, points: np.ndarray) -> np.ndarray:
    return np.fmin(np.abs(measure(shape_of(model), np.ascontiguousarray(points))[0]), np.inf)
