"""This module implements `select`, which decides what kind of model the data call for."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.fitting.arguments import Options, as_arrays, as_family, as_quality
from outvote.fitting.selection.candidates import Candidates, Entry
from outvote.fitting.selection.choice import ModelSelection
from outvote.fitting.selection.result import Candidate, Criterion, Selection

CRITERIA = {
    "auto": ModelSelection.simplest_sufficient,
    "gric": ModelSelection.lowest_gric,
    "evidence": ModelSelection.most_probable,
}


def select(
    models: Sequence[Any],
    /,
    *data: Any,
    criterion: Criterion = "auto",
    quality: Any = None,
    threshold: float | None = None,
    sigma: float | None = None,
    confidence: float = 0.99,
    max_iterations: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Selection:
    """Fit several kinds of model to the same data, and choose one.

    Args:
        models: Kinds of model that take the same arrays, such as `[Fundamental, Homography]`.
        *data: Those arrays.
        criterion: `"auto"` ranks by GRIC, but takes a model of higher dimension exactly when its support clearly
            off the simpler one is beyond chance. `"gric"` takes the lowest GRIC, and `"evidence"` the highest
            posterior probability.
        sigma: The noise that all candidates share; by default that of the most general one.

    The other options are those of `fit`. The time limit is for all candidates together.
    """
    if criterion not in list(CRITERIA):
        raise ValueError(f"criterion must be one of {', '.join(map(repr, CRITERIA))}, not {criterion!r}.")
    families, arrays = _as_rivals(models, data)
    options = Options(threshold, sigma, confidence, max_iterations, time_limit, seed)
    with ExitStack() as estimators:
        candidates = Candidates(arrays, as_quality(quality, len(arrays[0])), options, estimators)
        candidates.fit_all(families, verdicts_decide=criterion == "auto")
        return _conclude(ModelSelection(candidates), criterion)


def _as_rivals(models: Sequence[Any], data: Sequence[Any]) -> tuple[list[Family[Any]], Sequence[np.ndarray]]:
    if not isinstance(models, (list, tuple)):
        raise TypeError(f"models must be a list of kinds of model, such as [Line, Circle], not {models!r:.60}.")
    if not models:
        raise ValueError("models is empty: give the kinds of model to choose from.")
    families = []
    for model in models:
        family, arrays = as_arrays(as_family(model), data)
        families.append(family)
        if list(family.units) != list(families[0].units):
            raise ValueError(
                f"The {families[0].name} and the {family.name} measure their errors differently, so they cannot be "
                "compared. If only one of them has a lens, undistort the points and give it a plain camera."
            )
    return families, arrays


def _conclude(selection: ModelSelection, criterion: Criterion) -> Selection:
    entries = selection.candidates.entries
    if not selection.rivals:
        ranking = tuple(Candidate(entry.family.name, entry.fit, None, math.nan) for entry in entries[::-1])
        general, others = ranking[0].fit, " or ".join(dict.fromkeys(candidate.name for candidate in ranking[1:]))
        reason = f"{general.reason[:-1]}; nor is there any {others}." if others else general.reason
        return Selection(general, reason, ranking, criterion, math.nan, 0)
    winner, reason = CRITERIA[criterion](selection)

    def candidate(entry: Entry) -> Candidate:
        probability = selection.probabilities.get(entry, 0.0) if selection.evidence else None
        margin, evidence = selection.total(entry) - selection.total(winner), selection.evidence.get(entry)
        return Candidate(entry.family.name, entry.fit, selection.scores.get(entry), margin, evidence, probability)

    def standing(entry: Entry) -> tuple[bool, float, float]:
        return entry is not winner, -selection.evidence.get(entry, -math.inf), selection.total(entry)

    ranking = tuple(map(candidate, sorted(entries, key=standing)))
    return Selection(winner.fit, reason, ranking, criterion, selection.sigma, selection.count)
