"""This module holds the result of a model selection."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from outvote.fitting.display import html_table
from outvote.fitting.result import Fit
from outvote.fitting.selection.gric import Gric

Criterion = Literal["auto", "gric", "evidence"]


@dataclass(frozen=True)
class Candidate:
    """A candidate is one line of a ranking.

    Attributes:
        name: The name of the kind of model, such as "homography".
        fit: The best model of that kind that was found.
        gric: The terms of GRIC, and their `total`; None without a model.
        margin: The total less the winner's. It is negative where the criterion overruled GRIC.
        log_evidence: The log evidence against outliers alone. It is set only with `criterion="evidence"`.
        probability: The posterior probability, if all candidates are equally likely beforehand. It too is set only
            with `criterion="evidence"`.
    """

    name: str
    fit: Fit[Any]
    gric: Gric | None
    margin: float
    log_evidence: float | None = None
    probability: float | None = None


@dataclass(frozen=True)
class Selection:
    """A selection is the choice among kinds of model. It is true only if `best` is.

    Attributes:
        best: The winner's fit. If no kind has a model, its status is `"no_model"`.
        reason: The reason why it won, as one sentence.
        ranking: The winner, then the others from better to worse.
        sigma: The noise that all candidates were scored with.
        count: The number of rows that were scored, which are those that fit at least one candidate.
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
        """Return the ranking as a header, and a row for each candidate."""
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
        """Return by how much the winner's GRIC is below the best other one."""
        return min((candidate.margin for candidate in self.ranking[1:]), default=math.inf)
