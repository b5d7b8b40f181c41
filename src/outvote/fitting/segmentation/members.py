"""This module makes a `Fit` for a structure whose members are known."""

import dataclasses
import math
from typing import Any

import numpy as np

from outvote.consensus.estimator import Estimator
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.labelling import REACH
from outvote.fitting.segmentation.structure import Structure
from outvote.fitting.verdict import as_fit, explain

# A loss scale of this many noise scales is nearly as efficient as least squares.
EFFICIENT_SCALE = 2.5
# At most this many outliers are fitted along with the members, which bounds the time that they add.
MOST_OUTLIERS = 1024


def fit_members(structure: Structure, members: np.ndarray, outliers: np.ndarray) -> Fit[Any] | None:
    """Refine and judge a structure without the others, and measure its residuals on all rows.

    Some `outliers` are included, or else the few of them among its members would seem to rule out a simpler model.
    """
    rows = np.append(members, outliers[:: len(outliers) // MOST_OUTLIERS + 1])
    whole, family = structure.kind.estimator, structure.kind.family
    with Estimator(family, [array.take(rows, axis=0) for array in whole.arrays], None, whole.settings) as own:
        if min(len(members), own.points.shape[1]) <= family.sample_size:
            return None
        # A search might leave the model for a sharper part of its members.
        width = math.sqrt(structure.squared_scale) * whole.unit / own.unit
        fit = as_fit(own.refine(family.to_model(structure.model, whole.frame), EFFICIENT_SCALE * width, REACH * width))
    return _widened(fit, whole, members)


def _widened(fit: Fit[Any], whole: Estimator, members: np.ndarray | None) -> Fit[Any]:
    """Give a fit to some of the rows the residuals of all, and a threshold that admits its `members`."""
    family = whole.family
    residuals = whole.residuals(family.from_model(fit.model, whole.frame))
    threshold, simpler = fit.threshold, fit.simpler
    if members is not None and not whole.threshold:
        threshold = float(np.max(reached := residuals[members], where=reached < np.inf, initial=threshold))
    if simpler is not None and family.simpler is not None:
        with Estimator(family.simpler, whole.arrays, None, whole.settings) as other:
            simpler = _widened(simpler, other, None)
    reason = explain(fit.status, family, int(np.count_nonzero(residuals <= threshold)), len(residuals), 0)
    return dataclasses.replace(fit, residuals=residuals, threshold=threshold, simpler=simpler, reason=reason)
