"""The estimator is the engine's one interface. Beside `contract`, other layers import this module alone.

`Estimator.run` is a whole fit. Its other methods are the steps that selection, segmentation and priors are made of.
Models are given as users see them, or as vectors in the estimator's frame.
"""

import math
import time
from typing import Any

import numpy as np

from outvote.consensus import driver
from outvote.consensus.contract import Family
from outvote.consensus.data import intake
from outvote.consensus.data.loading import FARTHEST
from outvote.consensus.data.subsets import gather
from outvote.consensus.direct import estimate_directly
from outvote.consensus.estimate import Estimate, Status, Support
from outvote.consensus.formulas.ahead import compile_ahead
from outvote.consensus.formulas.evaluator import PROBE, Evaluator
from outvote.consensus.runner import Runner
from outvote.consensus.search import loransac
from outvote.consensus.search.irls import irls
from outvote.consensus.search.loransac import CHANCE_WITHIN_TRUNCATION, LEAST_LOSS_SCALE, SMALL_SAMPLE
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.refinement import FINAL_STEPS, FINAL_TOLERANCE, record_refinement
from outvote.consensus.search.scoring import set_loss
from outvote.consensus.search.stopping import CONVERGING_SHARE
from outvote.consensus.settings import Settings
from outvote.consensus.state import BATCH, CAPACITY, SHORTLIST, PointSet, Workspace
from outvote.consensus.strategies.choice import M_ESTIMATORS, METHODS, check_method
from outvote.consensus.verify.covariance import UNDETERMINED, Curvature
from outvote.consensus.verify.degeneracy import support_off_rival
from outvote.consensus.verify.histogram import EXACT
from outvote.consensus.verify.nfa import is_significant
from outvote.consensus.verify.noise import HEAVIEST_TAIL, estimate_best_noise, estimate_noise
from outvote.consensus.weighted import (
    FAR,
    TAIL,
    refit_weighted,
    restart_weighted,
    sample_weighted,
    squared_errors,
    take_members,
)

# The functions that end in `_weighted`, and `squared_errors`, are steps for kernels. They take an estimator's
# `workspace`, which is opaque outside the engine. The constants are those that other layers must agree with.
__all__ = [
    "BATCH",
    "CAPACITY",
    "CHANCE_WITHIN_TRUNCATION",
    "CONVERGING_SHARE",
    "Curvature",
    "EXACT",
    "Estimate",
    "Estimator",
    "Evaluator",
    "FAR",
    "FARTHEST",
    "HEAVIEST_TAIL",
    "LEAST_LOSS_SCALE",
    "METHODS",
    "M_ESTIMATORS",
    "PROBE",
    "SMALL_SAMPLE",
    "Settings",
    "Status",
    "Support",
    "TAIL",
    "UNDETERMINED",
    "Workspace",
    "check_method",
    "compile_ahead",
    "estimate_directly",
    "refit_weighted",
    "restart_weighted",
    "sample_weighted",
    "squared_errors",
]


class Estimator(Runner):
    """It fits one family to checked arrays. Distances are in frame units unless a method says otherwise."""

    @property
    def unit(self) -> float:
        """A frame unit has this length in the data's units."""
        self.load()
        return self.workspace.unit

    @property
    def threshold(self) -> float:
        """This is the threshold that the caller gave, or that follows from their sigma, or else zero."""
        return self.workspace.request.threshold / self.unit

    @property
    def budget(self) -> int:
        """At most this many samples are drawn."""
        return self.workspace.request.budget

    @property
    def points(self) -> np.ndarray:
        """This table has a column for each point that the search sees."""
        self.load()
        return self.workspace.data.coordinates[:, : self.workspace.data.count]

    @property
    def loaded_rows(self) -> np.ndarray:
        """These are the caller's rows that `points` came from."""
        origins = self.workspace.data.origins[: self.points.shape[1]]
        return origins.copy() if self._chosen is None else self._chosen[origins]

    def load_rows(self, rows: np.ndarray) -> None:
        """Make these of the caller's rows the `points`, in this order."""
        (center, scale), data, staged = self.frame, self.workspace.data, self.workspace.spare
        values = np.hstack([intake.pick(array, rows) for array in self.columns])
        staged.coordinates[:, : len(rows)], staged.prior_weights[: len(rows)] = ((values - center) * (1 / scale)).T, 1.0
        data.origins[: len(rows)] = np.arange(len(rows))
        gather(data, staged, len(rows))

    def search(self) -> Any:
        """Return the best model that sampling finds, neither refined nor judged, or None."""
        self.workspace.request.keeps_piles = True
        self._drive(driver.REFINE)
        data = self.workspace.data
        return self.family.to_model(data.model[: self.family.size].copy(), self.frame) if data.noise.support else None

    def local_optima(self, samples: int, loss_scale: float, truncation: float, tolerance: float) -> list[np.ndarray]:
        """Return the vectors that IRLS reaches from the best hypotheses of so many samples."""
        self.load()
        data, size, vectors = self.workspace.data, self.family.size, []
        sample_round(data, samples, SHORTLIST)
        set_loss(data, loss_scale, truncation, False)
        for hypothesis in data.shortlist[data.shortlist_scores > 0, :size]:
            data.model[:size] = hypothesis
            irls(data, FINAL_STEPS, tolerance, 1.0)
            vectors.append(data.model[:size].copy())
        return vectors

    def refine(self, model: Any, loss_scale: float, truncation: float) -> Estimate:
        """Refine a model that is known to be real, and see whether its inliers determine it."""
        vector, space = self.family.from_model(model, self.frame), self.workspace
        space.data.model[: len(vector)] = vector
        set_loss(space.data, loss_scale, truncation, False)
        irls(space.data, FINAL_STEPS, FINAL_TOLERANCE, 1.0)
        record_refinement(space, loss_scale, truncation)
        estimate_best_noise(space)
        space.data.noise.significant, space.progress.stage = True, driver.DEGENERACY
        self.limit_samples(BATCH)  # which rules out a search from many starts
        self._drive(driver.AMBIGUITY)
        driver.conclude(space, driver.OK if self._simpler is None else driver.DEGENERATE)
        return self._finish()

    def replace_best(self, vector: np.ndarray, sigma: float | None = None) -> Estimate:
        """Return the estimate again with another model. With a `sigma` of its own, it is "unverified"."""
        space, noise = self.workspace, self.workspace.data.noise
        space.data.model[: len(vector)], space.progress.stage = vector, driver.MEASURE
        if sigma is not None:
            noise.sigma, noise.threshold = sigma, sigma * space.family.sigmas_in_threshold
            space.progress.verdict = driver.UNVERIFIED
        return self._finish()

    def best_inliers(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the `points` that are inliers of the best model, their squared errors, and their noise."""
        space, errors = self.workspace, self.errors(self.workspace.data.model)
        inliers, sigma = errors <= space.data.noise.threshold**2, space.request.sigma / space.unit
        return self.points[:, inliers], errors[inliers], max(sigma or space.data.noise.sigma, EXACT)

    def errors(self, vector: np.ndarray) -> np.ndarray:
        """Return the squared distances of the `points` to a model."""
        squared_errors(self.workspace, vector, errors := np.empty(self.workspace.data.count))
        return errors

    def stands_off(self, family: Family[Any], model: Any) -> bool:
        """Say whether the support of the best model clearly off another one is beyond chance."""
        self._set_rival(family, model)
        return support_off_rival(self.workspace, self.workspace.data.noise.threshold, self.family.completion_size) > 0

    def support(self, vector: np.ndarray, weights: np.ndarray, widest: float = math.inf) -> Support | None:
        """Test a model on the `points` that weigh more than one half, in a band of at most `widest`."""
        members, size = self.workspace.local, self.family.sample_size
        if take_members(members, self.workspace.data, weights) <= size:
            return None
        members.model[: len(vector)] = vector
        estimate_noise(members, size, 0.0, widest)
        members.noise.significant = is_significant(members, self.workspace.spare, members.noise.support, size)
        return _support_in(members)

    def search_among(self, weights: np.ndarray, samples: int) -> Support | None:
        """Search the `points` that weigh more than one half with so many samples, and describe the best model."""
        with Estimator(self.family, self.arrays, None, self.settings, self.deadline) as other:
            space = other.workspace
            if take_members(space.data, self.workspace.data, weights) <= self.family.sample_size:
                return None
            space.unit, space.request.budget = self.workspace.unit, samples
            grid, own = space.data.grid, self.workspace.data.grid
            grid.steps[:], grid.has_levels[:], grid.is_discrete = own.steps, own.has_levels, own.is_discrete
            loransac.begin(space)
            while loransac.run_rounds(space) and time.perf_counter() < self.deadline:
                pass
            return _support_in(space.data) if space.data.noise.band else None


def _support_in(points: PointSet) -> Support:
    noise, vector, errors = (
        points.noise,
        points.model[: points.family.size].copy(),
        points.errors[: points.count].copy(),
    )
    return Support(vector, noise.support, noise.band, noise.chance, noise.sigma, noise.significant, errors)
