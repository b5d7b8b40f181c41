"""A `Fit` for a structure whose members are known."""

import dataclasses
import math
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.pool import Workspaces
from outvote.consensus.searching.refinement import refine
from outvote.consensus.searching.scoring import set_reach
from outvote.consensus.searching.strategy import FINAL_STEPS, FINAL_TOLERANCE, survey_best
from outvote.fitting.estimation import Estimation
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.labelling import REACH
from outvote.fitting.segmentation.structure import Structure
from outvote.fitting.verdict import explain

EFFICIENT_CORE = 2.5  # widths
MOST_OUTLIERS = 1024


def fit_members(structure: Structure, members: np.ndarray, outliers: np.ndarray) -> Fit[Any] | None:
    """A structure refined and judged without the others, and measured on all rows.

    Some `outliers` come along, or the few of them that it has picked up would seem to rule out a simpler model.
    """
    rows = np.append(members, outliers[:: len(outliers) // MOST_OUTLIERS + 1])
    whole, family = structure.kind.estimation, structure.kind.family
    with Workspaces() as pool:
        own = Estimation(family, [array.take(rows, axis=0) for array in whole.arrays], None, whole.options, pool)
        if min(len(members), own.search.count) <= family.sample_size:
            return None
        fit = _conclude(own, family.to_model(structure.model, whole.frame), math.sqrt(structure.core) * whole.unit)
    return _widened(fit, family, whole, members)


def _conclude(own: Estimation, start: Any, width: float) -> Fit[Any]:
    """Refine a model, and see whether its members determine it. A search might leave it for a sharper part."""
    search, family, space = own.search, own.family, own.search.space
    space.best[: family.size] = family.from_model(start, own.frame)
    set_reach(space, *(reach := (EFFICIENT_CORE * width / own.unit, REACH * width / own.unit)))
    refine(space.handle, FINAL_STEPS, FINAL_TOLERANCE / 10, 1.0)
    search.record_refinement(reach, space.normal_equations(family.freedoms))
    survey_best(space.handle)
    search.significant = True
    simpler = own.simpler_within()
    return own.result("ok") if simpler is None or simpler.model is None else own.result("degenerate", simpler)


def _widened(fit: Fit[Any], family: Family[Any], whole: Estimation, members: np.ndarray | None) -> Fit[Any]:
    """A fit to some of the rows, with the residuals of all, and a threshold that admits its `members`."""
    with Workspaces() as pool:
        own = whole if family is whole.family else Estimation(family, whole.arrays, None, whole.options, pool)
        residuals = own.residuals_of(family.from_model(fit.model, own.frame))
    threshold, simpler = fit.threshold, fit.simpler
    if members is not None and not whole.threshold:
        threshold = float(np.max(reached := residuals[members], where=reached < np.inf, initial=threshold))
    if simpler is not None and family.simpler is not None:
        simpler = _widened(simpler, family.simpler, whole, None)
    reason = explain(fit.status, family, int(np.count_nonzero(residuals <= threshold)), len(residuals), 0)
    return dataclasses.replace(fit, residuals=residuals, threshold=threshold, simpler=simpler, reason=reason)
