"""What a benchmark consists of, how it is measured, and how it is judged.

A file in `suites` defines `cases()`, which yields a `Case` for each job at each size. It imports peers
inside the functions that call them; a peer that is not installed is named at the end. One input says little about an
error, so where inputs are cheap to make, a suite yields `averaged(make)` in place of `make(seed)`.

A row stands beside the fastest peer that does the job. A peer does not if, on most inputs, its error is over ten
times ours. Where none does, the most accurate one stands in. A row falls short if it is under twice that peer's
speed, or if its mean error is over a quarter larger.
"""

import gc
import sys
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

SECONDS_PER_CASE = 0.5
MOST_REPEATS = 30
LONG_CALL = 3  # seconds, beside which a warm-up gains nothing
FEWEST_INPUTS, MOST_INPUTS = 3, 30

TARGET_SPEED_UP = 2
WORSE, USELESS = 1.25, 10  # ratios of errors
ROUNDING = 1e-9  # errors below this are all the same

missing: set[str] = set()  # the peers that could not be imported


@dataclass(frozen=True)
class Case:
    """One job on one input. Every entrant returns the same kind of answer, or None for none."""

    job: str  # "fit Homography"
    size: str  # "1,000 matches, 50% outliers"
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    error: Callable[[Any], float] | None = None  # of an answer against the truth; lower is better
    reason: str = ""  # why the row may fall short of twice its peer's speed, or of its accuracy
    redraw: Callable[[int], "Case"] | None = None  # the same job on the input that a seed makes
    megabytes: Callable[[], float] | None = None  # our peak memory, where it is not this process's to trace


def averaged(make: Callable[[int], Case]) -> Case:
    """The case `make(0)`, to be measured on `make(1)`, `make(2)` and so on too, as far as time allows."""
    return replace(make(0), redraw=make)


@dataclass
class Measurement:
    """One entrant's median seconds and its error, on each input."""

    seconds: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)

    @property
    def milliseconds(self) -> float:
        return 1e3 * float(np.mean(self.seconds))

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))

    def does_the_job_of(self, ours: "Measurement") -> bool:
        return np.mean(np.array(self.errors) > USELESS * np.array(ours.errors) + ROUNDING) <= 0.5

    def falls_short_of(self, peer: "Measurement") -> bool:
        return peer.milliseconds < TARGET_SPEED_UP * self.milliseconds or self.error > WORSE * peer.error + ROUNDING


def rival(ours: Measurement, peers: Mapping[str, Measurement]) -> str:
    """The name of the peer that a row stands beside."""
    if able := [name for name, peer in peers.items() if peer.does_the_job_of(ours)]:
        return min(able, key=lambda name: peers[name].milliseconds)
    return min(peers, key=lambda name: peers[name].error)


def measure(case: Case, clock: Callable[[], float] = time.perf_counter) -> dict[str, Measurement]:
    """The measurements of "outvote" and of each peer, all on the same inputs."""
    results = defaultdict(Measurement)
    if case.redraw is None:
        measure_input(case, results, MOST_REPEATS, clock)
        return dict(results)
    measure_input(case, results, 3, clock)
    deadline = time.perf_counter() + SECONDS_PER_CASE
    for seed in range(1, MOST_INPUTS):
        measure_input(case.redraw(seed), results, 3, clock, deadline)
        if seed + 1 >= FEWEST_INPUTS and time.perf_counter() > deadline:
            break
    return dict(results)


def measure_input(case, results, repeats, clock, deadline=None):
    """Add one input to `results`. Entrants take turns, so they share the machine's noise."""
    entrants = {}
    for name, run in {"outvote": case.ours, **case.peers}.items():
        gc.collect(1)
        modules, start = len(sys.modules), clock()
        try:
            answer = run()  # also compiles and imports
        except ImportError:
            if name == "outvote":
                raise
            missing.add(name)
            continue
        seconds = clock() - start
        if name != "outvote" and seconds > LONG_CALL and len(sys.modules) == modules:
            results[name].seconds.append(seconds)
        else:
            entrants[name] = run
        results[name].errors.append(np.nan if case.error is None else np.inf if answer is None else case.error(answer))
    times = defaultdict(list)
    deadline = deadline or time.perf_counter() + SECONDS_PER_CASE
    for _ in range(repeats):
        for name, run in entrants.items():
            gc.collect(1)  # or memory that one entrant leaves in cycles would make the next one map fresh pages
            start = clock()
            run()
            times[name].append(clock() - start)
        if time.perf_counter() > deadline:
            break
    for name, seconds in times.items():
        results[name].seconds.append(np.median(seconds))


def peak_megabytes(case: Case) -> float:
    if case.megabytes:
        return case.megabytes()
    tracemalloc.start()
    case.ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
