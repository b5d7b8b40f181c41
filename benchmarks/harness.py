"""What a benchmark consists of, and how it is measured.

A file in `suites` defines `cases()`, which yields a `Case` for each job at each size. It imports peers
inside the functions that call them; a peer that is not installed is left out.
"""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SECONDS_PER_CASE = 0.5
MOST_REPEATS = 30


@dataclass(frozen=True)
class Case:
    """One job on one input. Every entrant returns the same kind of answer, or None for none."""

    job: str  # "fit Homography"
    size: str  # "1,000 matches, 50% outliers"
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    error: Callable[[Any], float] | None = None  # of an answer against the truth; lower is better
    reason: str = ""  # why the row may fall short of twice its peer's speed, or of its accuracy


@dataclass(frozen=True)
class Measurement:
    milliseconds: float
    error: float


def measure(case: Case) -> tuple[dict[str, Measurement], float]:
    """Each entrant's median time and its error, and our peak megabytes. Entrants take turns, so they share noise."""
    entrants, errors = {}, {}
    for name, run in {"outvote": case.ours, **case.peers}.items():
        try:
            answer = run()  # also compiles and imports
        except ImportError:
            continue
        entrants[name] = run
        errors[name] = np.nan if case.error is None else np.inf if answer is None else case.error(answer)
    times = {name: [] for name in entrants}
    deadline = time.perf_counter() + SECONDS_PER_CASE
    for _ in range(MOST_REPEATS):
        for name, run in entrants.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    tracemalloc.start()
    case.ours()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {name: Measurement(1e3 * np.median(times[name]), float(errors[name])) for name in entrants}, peak
