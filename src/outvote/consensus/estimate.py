"""An estimate is what the engine has found, before it is put into words."""

from typing import Any, Literal, NamedTuple

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.verify.covariance import Curvature

Status = Literal["ok", "degenerate", "unverified", "no_model", "invalid"]


class Estimate(NamedTuple):
    """The fields that `Fit` has too mean the same there. Distances are in the data's units."""

    family: Family[Any]
    status: Status
    model: Any
    residuals: np.ndarray
    inliers: int  # without a model, those of the best attempt
    unusable: int  # rows with NaN or infinity
    distinct: int  # points that the search had
    threshold: float
    sigma: float
    samples: int
    confidence: float
    curvature: Curvature | None = None
    simpler: Any = None  # an `Estimate`
    twin: Any = None
    second_share: float = 0.0  # the support of another structure that is nearly as large, over that of this one


class Support(NamedTuple):
    """It describes the inliers of one model among some of the points. Distances are in frame units."""

    vector: np.ndarray
    inliers: int
    band: float
    chance: float  # the probability that an outlier is within the band
    sigma: float
    significant: bool
    errors: np.ndarray  # the squared distance of each of those points
