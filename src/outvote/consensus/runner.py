"""The runner is Python's side of the driver: it hands over the caller's arrays, and answers each event."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from outvote.consensus import driver, pool
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data import intake, streaming
from outvote.consensus.data.framing import second_frame
from outvote.consensus.estimate import Estimate, Status
from outvote.consensus.formulas.callbacks import pending, raise_pending
from outvote.consensus.formulas.registry import compiled
from outvote.consensus.search.scoring import set_loss
from outvote.consensus.settings import DEFAULTS, Settings
from outvote.consensus.state import CAPACITY, Workspace, read_outcome
from outvote.consensus.strategies.base import Strategy
from outvote.consensus.strategies.choice import M_ESTIMATORS, choose_strategy
from outvote.consensus.verify.covariance import Curvature
from outvote.consensus.verify.degeneracy import stands_off_rival

# A search in a second frame overrules the first if it finds this many times less noise.
SHARPER = 3.0
# A model with this share of another one's inliers fits as many.
SAME_SUPPORT = 0.97
# A simpler model replaces a failed one if it has this share of that one's support beyond chance.
EXPLAINED_SHARE = 0.75

STATUSES: dict[int, Status] = {
    driver.OK: "ok",
    driver.DEGENERATE: "degenerate",
    driver.AMBIGUOUS: "degenerate",
    driver.UNVERIFIED: "unverified",
    driver.NO_MODEL: "no_model",
}
NOTHING = np.empty(0)


def write_known(space: Workspace, family: Family[Any], frame: Frame) -> None:
    """Answer `driver.NEEDS_KNOWN`."""
    known, simpler_known = family.known(frame), () if family.simpler is None else family.simpler.known(frame)
    space.data.known[: len(known)], space.simpler_known[: len(simpler_known)] = known, simpler_known


class Runner:
    """It fits one family to checked arrays. As a context, it gives its workspace back for the next fit."""

    _frame: Frame | None = None
    _chosen: np.ndarray | None = None  # the rows of a long input that were loaded
    _strategy: Strategy | None = None
    _simpler: Estimate | None = None
    _prior_cost: Callable[[Any], float] | None = None
    _is_loaded = _is_refined_on_all = False

    def __init__(
        self,
        family: Family[Any],
        arrays: Sequence[np.ndarray],
        quality: np.ndarray | None = None,
        settings: Settings = DEFAULTS,
        deadline: float | None = None,
        frame: Frame | None = None,
        borrowed: tuple[Workspace, pool.Shelf] | None = None,
    ) -> None:
        self.family, self.arrays, self.quality, self.settings = family, arrays, quality, settings
        self.code, self.columns, self.rows = family.code or compiled(family), family.columns(arrays), len(arrays[0])
        if deadline is None:
            deadline = time.perf_counter() + settings.time_limit if settings.time_limit else math.inf
        self.deadline = deadline
        self.workspace, self._shelf = borrowed or pool.borrow(self.code, self.rows)
        if borrowed is None:
            self._fill_request(frame)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._strategy = None  # which refers back, and would keep the caller's arrays until a garbage collection
        self._shelf.append(self.workspace)
        if pending:
            raise_pending()

    def _fill_request(self, frame: Frame | None) -> None:
        space = self.workspace
        space.request_bytes[:] = self.settings.request(self.family, self.code.own, self.quality is not None)
        space.request.is_streamed, space.request.is_framed = self.rows > CAPACITY, frame is not None
        if frame is not None:
            space.center[:], space.scale[:] = frame

    @property
    def frame(self) -> Frame:
        """The engine works on the data in this frame."""
        if self._frame is None:
            if not self._is_loaded:
                self.load()
            self._frame = Frame(self.workspace.center.copy(), self.workspace.scale.copy())
        return self._frame

    def load(self) -> None:
        """Normalize the data, if that has not happened yet."""
        if not self._is_loaded:
            self._drive(driver.PILES)

    def run(self, start: Any = None) -> Estimate:
        """Search, beginning with the model `start` if there is one, and judge what was found."""
        if start is not None:
            self.offer(start)
        return self._reconsider(self._finish(), start)

    def take_up(self, event: int, residuals: np.ndarray, summary: np.ndarray) -> Estimate:
        """Do the rest of `run`, after the driver was started in the borrowed workspace and returned this event."""
        self._is_loaded = True
        self._answer_all(event, driver.FINISHED, residuals, summary)
        return self._reconsider(self._estimate(residuals, summary), None)

    def _reconsider(self, estimate: Estimate, start: Any) -> Estimate:
        """Search again if rows were set aside, or if the frame was a poor one."""
        if self.workspace.progress.piled:
            estimate = self._with_piles(estimate, start)
        space = self.workspace
        if (estimate.status == "ok" and not space.progress.is_lopsided) or space.request.is_unrefined:
            return estimate
        return self._in_second_frame(estimate) if estimate.distinct > self.family.sample_size else estimate

    def offer(self, model: Any, prior_cost: Callable[[Any], float] | None = None) -> bool:
        """Try a model before any sample is drawn, and say whether it is beyond chance. MAPSAC adds `prior_cost`."""
        self._drive(driver.SEARCH)
        vector, data, self._prior_cost = self.family.from_model(model, self.frame), self.workspace.data, prior_cost
        return data.count >= self.family.sample_size and self._the_strategy().offer(vector) and data.noise.significant

    def limit_samples(self, samples: float) -> None:
        """Draw no more than so many samples."""
        self.workspace.request.budget = int(min(self.workspace.request.budget, samples))

    def residuals(self, vector: np.ndarray) -> np.ndarray:
        """Return the distance of each of the caller's rows to a model, in the data's units."""
        self.load()
        model, residuals = self.workspace.data.model[: self.family.size], np.empty(self.rows)
        best, model[:] = model.copy(), vector
        streaming.measure_all(self.workspace, self.columns, residuals, 0.0)
        model[:] = best
        return residuals

    def default_noise(self) -> tuple[float, float] | None:
        """Return the threshold and the sigma that the default method finds, if it finds a model."""
        usual = self._by_default(self.family)
        return None if usual.model is None else (usual.threshold, usual.sigma)

    def _drive(self, until: int, residuals: np.ndarray = NOTHING, summary: np.ndarray = NOTHING) -> None:
        """Run the driver's stages before `until`."""
        space = self.workspace
        if self._is_loaded:
            event = driver.resume(space, until, residuals, summary)
        else:
            event, self._is_loaded = driver.start(space, until, residuals, summary, *self._rows_to_load()), True
        self._answer_all(event, until, residuals, summary)

    def _answer_all(self, event: int, until: int, residuals: np.ndarray, summary: np.ndarray) -> None:
        while event:
            raise_pending()
            self._answer(event, residuals)
            event = driver.resume(self.workspace, until, residuals, summary)

    def _rows_to_load(self) -> Sequence[np.ndarray]:
        quality, columns = self.quality, self.columns
        if self.rows > CAPACITY:
            self._chosen = chosen = intake.choose_rows(columns, self.settings.seed)
            quality = None if quality is None else np.asarray(intake.pick(quality, chosen), float)
            columns = [intake.pick(array, chosen) for array in columns]
        return intake.NO_QUALITY if quality is None else quality, *intake.as_three(columns)

    def _answer(self, event: int, residuals: np.ndarray) -> None:
        space, simpler = self.workspace, self.family.simpler
        if event == driver.NEEDS_KNOWN:
            write_known(space, self.family, self.frame)
        elif event == driver.PAUSED:
            if time.perf_counter() >= self.deadline:
                space.progress.stage, space.request.is_out_of_time = driver.REFINE, True
        elif event == driver.NEEDS_STRATEGY:
            (strategy := self._the_strategy()).search()
            space.request.is_out_of_time = not strategy.has_time()
        elif event == driver.NEEDS_TREND_TEST:
            if not self._the_strategy().verify():
                driver.conclude(space, driver.DEGENERATE)
        elif event == driver.COLLAPSED and simpler is not None:
            self._fall_back(self._fit_simpler(simpler.to_model(space.rival.base[: simpler.size], self.frame)))
        elif event == driver.INSIGNIFICANT:
            self._answer_insignificant()
        else:
            self._stream(residuals)

    def _the_strategy(self) -> Strategy:
        if self._strategy is None:
            self._strategy = choose_strategy(self, self._prior_cost)
        return self._strategy

    def _answer_insignificant(self) -> None:
        """Show the model of a table or an M-estimator anyway, and a named method's if there was one to find."""
        space, is_named = self.workspace, self.workspace.request.is_named
        always_answers = self.settings.method in M_ESTIMATORS if is_named else self.family.has_response
        if always_answers or (is_named and self._by_default(self.family, threshold=None, sigma=None).status == "ok"):
            driver.conclude(space, driver.UNVERIFIED)
        elif (simpler := self._simpler_instead()) is not None:
            self._fall_back(simpler)
        elif space.data.noise.significant:
            space.progress.stage = driver.AMBIGUITY
        else:
            driver.conclude(space, driver.NO_MODEL)

    def _simpler_instead(self) -> Estimate | None:
        """A simpler model is easier to find and to prove. It may lead to the richer one, or be all there is."""
        simpler, space = self.family.simpler, self.workspace
        if simpler is None or space.request.is_unrefined or (found := self._fit_simpler(None)).status != "ok":
            return None
        share, noise = found.inliers / self.rows, space.data.noise
        if bool(simpler.pairings) != bool(self.family.pairings):
            # It fits however the rows are paired, so it counts only if it leaves the richer one nothing to go on.
            return found if share >= EXPLAINED_SHARE else None
        if share < EXPLAINED_SHARE * (noise.support / space.data.count - noise.chance):
            return None
        self._set_rival(simpler, found.model)
        return None if stands_off_rival(space, found.threshold / space.unit) and noise.significant else found

    def _set_rival(self, family: Family[Any], model: Any) -> None:
        rival, known = self.workspace.rival, family.known(self.frame)
        rival.family, rival.known[: len(known)] = compiled(family).own, known
        rival.model[: family.size] = family.from_model(model, self.frame)

    def _fall_back(self, simpler: Estimate) -> None:
        space = self.workspace
        if simpler.model is None:
            driver.conclude(space, driver.UNVERIFIED if driver.is_agreed_on(space) else driver.NO_MODEL)
        else:
            self._simpler = simpler
            driver.conclude(space, driver.DEGENERATE)

    def _fit_simpler(self, start: Any) -> Estimate:
        simpler: Any = self.family.simpler
        return self._by_default(simpler, start, min(simpler.budget, self.workspace.request.budget))

    def _by_default(
        self, family: Family[Any], start: Any = None, samples: int | None = None, **changes: Any
    ) -> Estimate:
        """Fit any family to the same data, with the default method."""
        settings = dataclasses.replace(self.settings, method="auto", sampler="auto", **changes)
        with Runner(family, self.arrays, self.quality, settings, self.deadline) as other:
            other.workspace.request.budget = other.workspace.request.budget if samples is None else samples
            return other.run(start)

    def _stream(self, residuals: np.ndarray) -> None:
        space, progress = self.workspace, self.workspace.progress
        if progress.verdict == driver.OK and not (space.request.is_unrefined or self._is_refined_on_all):
            set_loss(space.data, progress.final_loss_scale, progress.final_truncation, False)
            streaming.refine_on_all(space, self.columns)
            self._is_refined_on_all = True
        threshold = space.request.threshold or space.data.noise.threshold * space.unit
        progress.inliers, progress.unusable = streaming.measure_all(space, self.columns, residuals, threshold)

    def _with_piles(self, first: Estimate, start: Any) -> Estimate:
        """Search again with the piled rows, unless a larger structure has shown that they are no part of it."""
        data, progress = self.workspace.data, self.workspace.progress
        piled, loaded = data.origins[data.count : data.count + progress.piled], data.count + progress.piled
        residuals = first.residuals[piled if self._chosen is None else self._chosen[piled]]
        is_larger = first.status == "ok" and first.inliers / self.rows > progress.largest_pile / loaded
        if is_larger and np.median(residuals) > first.sigma * math.sqrt(self.family.codimension):
            return first
        with Runner(self.family, self.arrays, self.quality, self.settings, self.deadline, self.frame) as other:
            other.workspace.request.keeps_piles, other.workspace.request.budget = True, self.workspace.request.budget
            if start is not None:
                other.offer(start)
            second = other._finish()
            if first.status == "ok" and not (second.status == "ok" and second.inliers > SAME_SUPPORT * first.inliers):
                return first
            other.workspace.progress.is_lopsided = progress.is_lopsided
            self._take_over(other)
            return second

    def _take_over(self, other: "Runner") -> None:
        self.workspace, other.workspace = other.workspace, self.workspace
        self._frame, self._strategy, self._simpler = None, None, other._simpler

    def _in_second_frame(self, first: Estimate) -> Estimate:
        """Search again if the frame may have hidden the model, and carry on with whichever did better."""
        points = self.workspace.data.coordinates[:, : first.distinct]
        if not (frame := second_frame(points, self.frame, self.family.units)):
            return first
        with Runner(self.family, self.arrays, self.quality, self.settings, self.deadline, frame) as other:
            other.workspace.request.keeps_piles = True
            second = other._finish()
            if not (second.sigma < first.sigma / SHARPER if first.status == "ok" else second.status == "ok"):
                return first
            self._take_over(other)
            return second

    def _finish(self) -> Estimate:
        """Run the stages that remain."""
        residuals, summary = np.empty(self.rows), np.empty(self.code.layout.length)
        self._drive(driver.FINISHED, residuals, summary)
        return self._estimate(residuals, summary)

    def _estimate(self, residuals: np.ndarray, summary: np.ndarray) -> Estimate:
        family, space, simpler = self.family, self.workspace, self._simpler
        progress, noise, verdict = space.progress, space.data.noise, space.progress.verdict
        if verdict == driver.NO_MODEL:
            residuals[:], inliers, samples = np.inf, progress.inliers if noise.band else 0, progress.samples
            unusable = int(np.count_nonzero(~intake.finite_rows(self.columns)))
            return Estimate(
                family, "no_model", None, residuals, inliers, unusable, space.data.count, 0.0, math.nan, samples, 0.0
            )
        _, inliers, unusable, distinct, threshold, sigma, samples, confidence = read_outcome(space.outcome)
        if simpler is not None and inliers < EXPLAINED_SHARE * simpler.inliers:
            inliers = 0  # exactly degenerate data leave a solver with rounding errors
        return Estimate(
            family,
            STATUSES[verdict],
            self.code.layout.model(family, summary),
            residuals,
            inliers,
            *(unusable, distinct, threshold, sigma, samples),
            self._strategy.confidence if self._strategy else confidence,
            Curvature(family, summary, not space.request.is_unrefined),
            simpler,
            family.to_model(space.twin.copy(), self.frame) if verdict == driver.AMBIGUOUS else None,
            progress.second_support / noise.support if progress.second_support else 0.0,
        )
