"""What a task with ground truth consists of, and how outvote and its peers are measured on it."""

import importlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Verdict(NamedTuple):
    """Outvote's answer, and whether its status is "ok". Other answers are trusted unless they are None."""

    answer: Any
    ok: bool


def verdict(fit, convert):
    return Verdict(None if fit.model is None else convert(fit.model), bool(fit))


def pose_of(model):
    return model.rotation, model.translation


@dataclass(frozen=True)
class Peer:
    """It is called as `run(case, seed, *setting)`. `settings` are the best, and a quick one, of those in `grid`.

    A slow peer that is neither the best nor the fastest good one has none, and so runs only in a sweep.
    """

    name: str
    module: str
    run: Callable[..., Any]
    settings: Sequence[tuple] = ((),)
    grid: Sequence[tuple] = ()


@dataclass(frozen=True)
class Task:
    """`score(case, answer)` runs from 0 to 1, and higher is better. No answer scores 0."""

    title: str
    file: str
    metric: str
    score: Callable[[Any, Any], float]
    ours: Callable[[Any, int], Any]  # of a case and a seed
    peers: Sequence[Peer] = ()
    prepare: Callable[[list, Any], list] = lambda cases, folder: cases  # off the clock
    needs: Sequence[str] = ()  # the modules that `prepare` imports
    is_wrong: Callable[[Any, Any], bool] | None = None
    only_ok: bool = False  # whether a doubted answer scores 0


class Outcome(NamedTuple):
    """Of one call, or the mean of several. NaN stands for what does not apply."""

    score: float
    milliseconds: float
    wrong: float  # trusted, and wrong
    doubted: float


def is_installed(module):
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def attempt(task, run, case, seed, setting, clock):
    start = clock()
    answer = run(case, seed, *setting)
    milliseconds = 1e3 * (clock() - start)
    has_verdict = isinstance(answer, Verdict)
    answer, trusted = answer if has_verdict else (answer, answer is not None)
    with np.errstate(all="ignore"):
        score = 0 if answer is None or (task.only_ok and not trusted) else task.score(case, answer)
        wrong = trusted and task.is_wrong(case, answer) if task.is_wrong else np.nan
    return Outcome(score, milliseconds, wrong, not trusted if has_verdict else np.nan)


def measure(task, cases, seeds=1, sweep=False, fewest_calls=1, clock=time.process_time):
    """Outcomes by seed and case, under each entrant's name and setting. Entrants take turns on each case."""
    entrants = {("outvote", ()): task.ours}
    for peer in task.peers:
        entrants |= {(peer.name, setting): peer.run for setting in (sweep and peer.grid) or peer.settings}
    for case in cases:  # a source checkout compiles what each case needs
        task.ours(case, 0)
    for (_, setting), run in entrants.items():
        run(cases[0], 0, *setting)
    repeats = math.ceil(fewest_calls / (seeds * len(cases)))
    outcomes = {key: np.zeros((repeats, seeds, len(cases), len(Outcome._fields))) for key in entrants}
    for repeat, seed, index in np.ndindex(repeats, seeds, len(cases)):
        for key, run in entrants.items():
            outcomes[key][repeat, seed, index] = attempt(task, run, cases[index], seed, key[1], clock)
    return {key: values.mean(axis=0) for key, values in outcomes.items()}


def mean(outcomes):
    return Outcome(*np.reshape(outcomes, (-1, len(Outcome._fields))).mean(axis=0))
