"""How well a model fits: the gain of one point, and its sum over a table."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables, evaluate, stage, subkernel
from outvote._jit.derivatives import gradient
from outvote._jit.expression import Scalar, log2, where
from outvote.consensus.workspace import ERROR, VOTE, WEIGHT, Handle, Job, Workspace


def gain(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    """What a point within the cutoff adds to the score, in bits. All arguments are squared distances.

    Halving a distance gains the same anywhere between the core and the cutoff, so models can be ranked
    before the noise is known. It is also the log-likelihood of Cauchy inliers among uniform outliers.
    """
    return -log2((error + core) * (1 / (cutoff + core)))


def set_reach(space: Workspace, core: float, cutoff: float, trust: float = 0.0) -> None:
    """Score at these distances from now on. `trust`, from 0 to 1, is how far the points' votes apply."""
    space.reach[:] = core * core, cutoff * cutoff, trust


@subkernel
def score_within(job: Job, core: float, cutoff: float, trust: float) -> None:
    """`set_reach`, for kernels."""
    job.reach[0], job.reach[1], job.reach[2] = core * core, cutoff * cutoff, trust


@functools.cache
def formulas(gain: Callable[[Scalar, Scalar, Scalar], Scalar]) -> tuple[Formula, Formula]:
    """A quick sum of `gain` over a row of errors, and an exact one that also sets each point's weight."""
    *reach, trust = Variables.known(3)
    vote = 1 - trust + trust * Variables.column(1, start=VOTE)[0]
    (trial_error,), (error,) = Variables.output(1), Variables.output(1, start=ERROR)
    quick, exact = (where(value < reach[1], vote * gain(value, *reach), 0.0) for value in (trial_error, error))
    weight = where(error < reach[1], -gradient(exact, [error])[0], 0.0)
    return Formula({}, [quick], np.float32), Formula({WEIGHT: weight}, [exact])


@subkernel
def measure(job: Job, model: Any, table: Any, count: int) -> None:
    """Write the errors of `model` into `table`."""
    evaluate(job.family.errors, job.known, model, 1, table, count, table, job.sums)


@subkernel
def score(job: Job, model: Any) -> float:
    """The score of `model` on the job's points, which are left with their errors and weights."""
    measure(job, model, job.table, job.count)
    evaluate(job.family.weigh, job.reach, model, 1, job.table, job.count, job.table, job.sums)
    return job.sums[0]


@stage
def rescore(handle: Handle) -> float:
    """Score the best model again, after a change of reach."""
    job = handle[0]
    job.best_score = score(job, job.best)
    return job.best_score
