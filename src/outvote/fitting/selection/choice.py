"""This module chooses between fitted kinds of model, and gives the reason."""

import math
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.estimator import CAPACITY, HEAVIEST_TAIL
from outvote.fitting.selection.candidates import Candidates, Entry, complexity, falls_back_on
from outvote.fitting.selection.gric import Gric, gric, parameter_cost
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile, log_f_tail

# A richer model that has this share of a simpler one's inliers describes the same structure.
CONTAINED_SHARE = 0.75
# This margin of GRIC is odds of about seven to one. A spare parameter often gains less by luck.
CLEAR_MARGIN = 4.0
# Beyond this many thresholds a row owes nothing to a model, even with heavy tails.
FAR_OFF = 2.0
# Luck makes a richer kind seem sharper with at most this log probability.
FALSE_SHARPNESS = math.log(0.05)


class ModelSelection:
    """A model selection scores the candidates on the same rows with the same noise.

    `rivals` have a model beyond chance, or else any model. Of those, only `contenders` can win: one that is
    degenerate in favour of another rival is a whole family of models, and has used that freedom to fit the noise.
    """

    def __init__(self, candidates: Candidates) -> None:
        fitted = [entry for entry in candidates.entries if entry.fit.model is not None]
        self.candidates, self.rivals = candidates, [entry for entry in fitted if entry.support] or fitted
        self.contenders = [entry for entry in self.rivals if not any(map(entry.degenerates_to, self.rivals))]
        self.sigma, self.count = math.nan, 0
        self.scores: dict[Entry, Gric] = {}
        self.evidence: dict[Entry, float] = {}
        self.probabilities: dict[Entry, float] = {}
        if fitted:
            self.sigma = self._shared_sigma()
            # An outlier costs each kind differently, so those that fit no candidate are left out.
            rows = np.flatnonzero(np.logical_or.reduce([self._explained_by(entry) for entry in self.rivals]))
            self.count = len(rows)
            self.scores = {entry: gric(entry.family, entry.fit.residuals[rows], self.sigma) for entry in fitted}

    def total(self, entry: Entry) -> float:
        """Return the entry's GRIC, which is infinite without a model."""
        return self.scores[entry].total if entry in self.scores else math.inf

    def lowest_gric(self) -> tuple[Entry, str]:
        """Return the entry with the lowest GRIC, as Torr chooses, and the reason."""
        winner, *others = sorted(self.contenders, key=self.total)
        clause = self._gric_clause(winner, others[0]) if others else self._shortfall(winner)
        return winner, explain_choice(winner, clause)

    def most_probable(self) -> tuple[Entry, str]:
        """Return the Bayesian choice, and the reason. It fills in `evidence` and `probabilities`."""
        for entry in self.contenders:
            self.evidence[entry] = self._log_evidence(entry)
        probabilities = np.exp((logs := np.array(list(self.evidence.values()))) - np.logaddexp.reduce(logs))
        self.probabilities = dict(zip(self.evidence, probabilities.tolist(), strict=True))
        winner = max(self.evidence, key=self.evidence.__getitem__)
        return winner, explain_choice(winner, f"its posterior probability is {self.probabilities[winner]:.3f}")

    def simplest_sufficient(self) -> tuple[Entry, str]:
        """Go from simple to general, and move on only where the data demand it."""
        winner, *others = self.contenders
        over_simpler = ""
        for richer in others:
            if clause := self._advantage(richer, winner):
                winner, over_simpler = richer, clause
        for richer in self.candidates.entries:
            if winner.fit and _is_far_sharper(richer, winner):
                return richer, richer.fit.reason
        return winner, explain_choice(winner, over_simpler, self._shortfall(winner))

    def _log_evidence(self, entry: Entry) -> float:
        """Return the log evidence, allowing that a scene need not fill the manifold evenly.

        With probability one half, many of its points lie on a manifold of lower dimension within.
        """
        rows = len(entry.fit.residuals)
        scored = np.zeros(rows, bool)  # the same ones for every kind, however many there are
        scored[:: math.ceil(rows / CAPACITY)] = True
        spread = self.candidates.log_evidence(entry, self.sigma, scored)
        lower = [other for other in self.evidence if other.family.dimension < entry.family.dimension]
        base = max((other for other in lower if _contains(entry, other)), key=self.evidence.__getitem__, default=None)
        if base is None:
            return spread
        off = scored & (base.fit.residuals > FAR_OFF * entry.fit.threshold)
        layered = self.evidence[base] + self.candidates.log_evidence(entry, self.sigma, off)
        return float(np.logaddexp(spread, layered)) - math.log(2)

    def _shared_sigma(self) -> float:
        general = [entry.fit for entry in self.rivals if entry in self.contenders or not _may_double(entry.family)][-1]
        if general.sigma and (self.candidates.options.threshold or self.candidates.options.sigma):
            return general.sigma
        # Exact data have no noise to divide by, but their threshold stays above rounding error.
        return max(general.sigma, general.threshold / HEAVIEST_TAIL)

    def _explained_by(self, entry: Entry) -> np.ndarray:
        return entry.fit.residuals <= self.sigma * gaussian_quantile(entry.family.codimension, INLIER_SHARE)

    def _nothing_stands_off(self, simpler: Entry, richer: Entry) -> bool:
        """Return whether a kind that includes `richer` is degenerate on `simpler`.

        Testing the same thing again would double the rate of errors.
        """
        return any(general.degenerates_to(simpler) for general in self.rivals[self.rivals.index(richer) :])

    def _advantage(self, richer: Entry, simpler: Entry) -> str:
        """Return why `richer` is the better of the two, or an empty string if it is not."""
        if richer.family.dimension > simpler.family.dimension and self._nothing_stands_off(simpler, richer):
            return ""
        if richer.fit and falls_back_on(richer.family, simpler.family):
            return _off_clause(richer, simpler)
        # Twins, such as an ellipse and a conic, differ by the luck of their fits. The first one listed keeps a tie.
        twins = complexity(richer.family) == complexity(simpler.family)
        tie = parameter_cost(richer.family, self.count) if twins else CLEAR_MARGIN
        by_gric = self._gric_clause(richer, simpler) if self.total(richer) + tie < self.total(simpler) else ""
        if not _contains(richer, simpler):
            return by_gric
        # GRIC errs in its price for a dimension. Within one, it also sees a bend that leaves no point far off.
        if by_gric and richer.family.dimension == simpler.family.dimension:
            return by_gric
        return _off_clause(richer, simpler) if self.candidates.stands_off(richer, simpler) else ""

    def _shortfall(self, winner: Entry) -> str:
        """Return why the richest kind lost, if it did."""
        richest = self.candidates.entries[-1]
        name = richest.family.name
        if richest is winner:
            return ""
        if richest.degenerates_to(winner):
            return f"the {name} is not determined, since {richest.family.degeneracy}"
        return f"what the {name} adds is within chance" if richest.support else f"no {name} is beyond chance"

    def _gric_clause(self, better: Entry, worse: Entry) -> str:
        return f"its GRIC is {self.total(worse) - self.total(better):,.1f} below that of the {worse.family.name}"


def explain_choice(winner: Entry, *clauses: str) -> str:
    """Return one sentence that says what the winner fits, and why it won."""
    given = [clause for clause in clauses if clause]
    if not winner.fit or not given:
        return winner.fit.reason
    support = f"{winner.support:,} of {len(winner.fit.residuals):,} {winner.family.noun}"
    return f"The {winner.family.name} is chosen: it fits {support}; {'; '.join(given)}."


def _contains(richer: Entry, simpler: Entry) -> bool:
    return 0 < CONTAINED_SHARE * simpler.support <= int(np.count_nonzero(richer.fit.inliers & simpler.fit.inliers))


def _is_far_sharper(richer: Entry, simpler: Entry) -> bool:
    """Return whether an unverified kind of higher dimension shows that the simpler one's noise is no noise.

    That is an F test on their variances. Few matches of a solid scene fit a homography too, if loosely.
    """
    if richer.fit.status != "unverified" or richer.family.dimension <= simpler.family.dimension:
        return False
    loose, sharp = (
        np.count_nonzero(entry.fit.inliers) * entry.family.codimension - entry.family.freedoms
        for entry in (simpler, richer)
    )
    if not (min(loose, sharp) > 0 and _contains(richer, simpler)):
        return False
    return log_f_tail(simpler.fit.sigma**2 / (richer.fit.sigma**2 + 1e-300), int(loose), int(sharp)) < FALSE_SHARPNESS


def _off_clause(richer: Entry, simpler: Entry) -> str:
    off = np.count_nonzero(richer.fit.inliers & (simpler.fit.residuals > richer.fit.threshold))
    return f"{off:,} of them lie off the best {simpler.family.name}, which chance does not explain"


def _may_double(family: Family[Any]) -> bool:
    """Return whether a degenerate model can be the simpler one twice over, as a conic can be a line.

    That halves the residuals, and so hides the noise.
    """
    return family.simpler is not None and family.simpler.dimension == family.dimension
