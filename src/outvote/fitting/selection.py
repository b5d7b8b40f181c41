"""`select`: which kind of model the data call for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.workspace import Workspaces
from outvote.fitting.arguments import Options, as_arrays, as_family, as_quality
from outvote.fitting.candidates import Candidates, Entry
from outvote.fitting.contest import Contest
from outvote.fitting.display import html_table
from outvote.fitting.gric import Gric
from outvote.fitting.result import Fit

Criterion = Literal["auto", "gric", "evidence"]
CRITERIA = {"auto": Contest.simplest_sufficient, "gric": Contest.lowest_gric, "evidence": Contest.most_probable}


@dataclass(frozen=True)
class Candidate:
    """One line of a ranking.

    Attributes:
        name: Of the kind of model, such as "homography".
        fit: The best model of that kind that was found.
        gric: The terms of GRIC, and their `total`; None without a model.
        margin: The total less the winner's. It is negative where the criterion overruled GRIC.
        log_evidence: Against outliers alone; only with `criterion="evidence"`.
        probability: The posterior, if all candidates are equally likely beforehand; likewise.
    """

    name: str
    fit: Fit[Any]
    gric: Gric | None
    margin: float
    log_evidence: float | None = None
    probability: float | None = None


@dataclass(frozen=True)
class Selection:
    """The choice among kinds of model. It is true only if `best` is.

    Attributes:
        best: The winner's fit. If no kind has a model, its status is `"no_model"`.
        reason: Why it won, as one sentence.
        ranking: The winner, then the others from better to worse.
        sigma: The noise that all candidates were scored with.
        count: The rows that were scored: those that fit at least one candidate.
    """

    best: Fit[Any]
    reason: str
    ranking: tuple[Candidate, ...]
    criterion: Criterion
    sigma: float
    count: int

    def __bool__(self) -> bool:
        return bool(self.best)

    def __repr__(self) -> str:
        return f"<Selection: {self.reason}>"

    def _repr_html_(self) -> str:
        header, rows = self.table()
        return html_table(self.reason, rows, header)

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """The ranking for display: a header, and a row for each candidate."""
        header = ["model", "status", "inliers", "error", "structure", "parameters", "GRIC", "margin", "probability"]
        rows = []
        for each in self.ranking:
            terms = [*each.gric, each.gric.total, each.margin] if each.gric else [math.nan] * 5
            numbers = [
                int(each.fit.inliers.sum()),
                *(round(term, 1) for term in terms),
                round(each.probability or 0.0, 4),
            ]
            rows.append([each.name, each.fit.status, *numbers])
        shown = len(header) - (self.criterion != "evidence")
        return header[:shown], [row[:shown] for row in rows]

    @property
    def margin(self) -> float:
        """By how much the winner's GRIC is below the best other one."""
        return min((candidate.margin for candidate in self.ranking[1:]), default=math.inf)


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
    with Workspaces() as pool:
        candidates = Candidates(arrays, as_quality(quality, len(arrays[0])), options, pool)
        candidates.fit_all(families, verdicts_decide=criterion == "auto")
        return _conclude(Contest(candidates), criterion)


def _as_rivals(models: Sequence[Any], data: Sequence[Any]) -> tuple[list[Family[Any]], list[np.ndarray]]:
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


def _conclude(contest: Contest, criterion: Criterion) -> Selection:
    entries = contest.candidates.entries
    if not contest.rivals:
        ranking = tuple(Candidate(entry.family.name, entry.fit, None, math.nan) for entry in entries[::-1])
        general, others = ranking[0].fit, " or ".join(dict.fromkeys(candidate.name for candidate in ranking[1:]))
        reason = f"{general.reason[:-1]}; nor is there any {others}." if others else general.reason
        return Selection(general, reason, ranking, criterion, math.nan, 0)
    winner, reason = CRITERIA[criterion](contest)

    def candidate(entry: Entry) -> Candidate:
        probability = contest.probabilities.get(entry, 0.0) if contest.evidence else None
        margin, evidence = contest.total(entry) - contest.total(winner), contest.evidence.get(entry)
        return Candidate(entry.family.name, entry.fit, contest.scores.get(entry), margin, evidence, probability)

    def standing(entry: Entry) -> tuple[bool, float, float]:
        return entry is not winner, -contest.evidence.get(entry, -math.inf), contest.total(entry)

    ranking = tuple(map(candidate, sorted(entries, key=standing)))
    return Selection(winner.fit, reason, ranking, criterion, contest.sigma, contest.count)
