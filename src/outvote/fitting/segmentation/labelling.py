"""From a mixture of some points to a label for every row, and a `Fit` for every label."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.consensus.contract import Family
from outvote.consensus.refinement import refine
from outvote.consensus.scoring import set_reach
from outvote.consensus.strategy import FINAL_STEPS, FINAL_TOLERANCE, survey_best
from outvote.consensus.workspace import Workspaces
from outvote.fitting.estimation import Estimation
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.neighbours import Neighbours
from outvote.fitting.segmentation.structure import Structure, odds_of
from outvote.fitting.verdict import explain

# In widths, the roots of a structure's core; about 1.2 standard deviations of Gaussian noise.
EFFICIENT_CORE, REACH = 2.5, 7.0
MOST_OUTLIERS = 1024
LEAST_PATCH = 3  # samples' worth of points


def label_rows(mixture: Mixture, rows: Iterable[int], places: np.ndarray, among: Any = slice(None)) -> np.ndarray:
    """The likeliest of these `rows` of the mixture, or `OUTLIERS`, for some places. Priors are the nearest point's."""
    nearest = mixture.neighbours.nearest(places[among])
    best, labels = mixture.priors[OUTLIERS, nearest], np.full(len(nearest), OUTLIERS)
    odds = np.empty_like(best)
    for row in rows:
        structure = mixture.structures[row - 1]
        kind, core, whole = structure.kind, structure.core, structure.kind.estimation
        errors = whole.residuals_of(structure.model)[among]
        np.square(np.multiply(errors, 1 / whole.unit, out=errors), out=errors)
        odds_of(errors, kind.family.codimension, core, kind.peak(core), odds)
        # Whatever touches a surface has it for a neighbour, whereas a mismatch is near no right match.
        farthest = math.inf if kind.family.paired_from else REACH**2 * core
        farthest = (whole.threshold / whole.unit) ** 2 if whole.threshold else farthest
        _claim(mixture.priors[row], nearest, odds, errors, farthest, row, best, labels)
    return labels


def patches(mixture: Mixture, row: int, places: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """The `members` of a structure, in connected groups. Crumbs are left out."""
    least = LEAST_PATCH * mixture.structures[row - 1].kind.family.sample_size
    points = mixture.neighbours.points[mixture.labels == row]
    if len(points) < least:
        yield members
        return
    graph = Neighbours(points)
    numbers = graph.patches()
    found = numbers[graph.tree.query(places[members])[1]]
    for number in np.flatnonzero(np.bincount(numbers) >= least):
        yield members[found == number]


def fit_members(structure: Structure, members: np.ndarray, outliers: np.ndarray) -> Fit[Any] | None:
    """A structure refined and judged without the others, and measured on all rows.

    Some `outliers` come along, or the few of them that it has picked up would seem to rule out a simpler model.
    """
    rows = np.append(members, outliers[:: len(outliers) // MOST_OUTLIERS + 1])
    whole, family = structure.kind.estimation, structure.kind.family
    with Workspaces() as pool:
        own = _Members(family, [array.take(rows, axis=0) for array in whole.arrays], None, whole.options, pool)
        if min(len(members), own.search.count) <= family.sample_size:
            return None
        fit = own.conclude(family.to_model(structure.model, whole.frame), math.sqrt(structure.core) * whole.unit)
    return _widened(fit, family, whole, members)


class _Members(Estimation):
    """A fit without a search, which might leave the structure for a sharper part of it."""

    def conclude(self, start: Any, width: float) -> Fit[Any]:
        """Refine a model whose members are known, and see whether they determine it."""
        search, family, space = self.search, self.family, self.search.space
        space.best[: family.size] = family.from_model(start, self.frame)
        set_reach(space, *(reach := (EFFICIENT_CORE * width / self.unit, REACH * width / self.unit)))
        refine(space.handle, FINAL_STEPS, FINAL_TOLERANCE / 10, 1.0)
        search.record_refinement(reach, space.normal_equations(family.freedoms))
        survey_best(space.handle)
        search.significant = True
        simpler = self._simpler_within()
        if simpler is None or simpler.model is None:
            return self.result("ok")
        return self.result("degenerate", simpler)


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


@kernel
def _claim(
    priors: np.ndarray,
    nearest: np.ndarray,
    odds: np.ndarray,
    errors: np.ndarray,
    farthest: float,
    label: int,
    best: np.ndarray,
    labels: np.ndarray,
) -> None:
    for row in range(len(labels)):
        value = priors[np.uint64(nearest[row])] * odds[row] * np.float32(errors[row] <= farthest)
        labels[row] = label if value > best[row] else labels[row]
        best[row] = max(best[row], value)
