"""A model's score is the sum of its points' gains under a truncated Cauchy loss."""

import functools
from collections.abc import Callable

import numpy as np

from outvote._jit import Formula, Variables, evaluate, stage, subkernel
from outvote._jit.derivatives import gradient
from outvote._jit.expression import Scalar, log2, where
from outvote.consensus.formulas.remembering import remembered
from outvote.consensus.state import PointSet

Gain = Callable[[Scalar, Scalar, Scalar], Scalar]


def gain(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    """Return what a point within the truncation adds to the score, in bits. All arguments are squared distances.

    Halving a distance gains the same anywhere between the scale and the truncation, so models can be ranked
    before the noise is known. It is also the log-likelihood of Cauchy inliers among uniform outliers.
    """
    return -log2((error + scale) * (1 / (truncation + scale)))


@functools.cache
def formulas(gain: Gain) -> tuple[Formula, Formula]:
    """Return `FamilyCode.score32` and `FamilyCode.weigh` for this gain."""
    scale, truncation, prior_share = Variables.known(3)

    def weighted_gain(error: Scalar, prior_weight: Scalar) -> Scalar:
        weight = 1 - prior_share + prior_share * prior_weight
        return where(error < truncation, weight * gain(error, scale, truncation), 0.0)

    quick = weighted_gain(Variables.output(1)[0], Variables.column(1)[0])
    error, prior_weight = Variables.column(2)
    exact = weighted_gain(error, prior_weight)
    irls_weight = where(error < truncation, -gradient(exact, [error])[0], 0.0)
    name = f"{gain.__module__}.{gain.__qualname__}"
    return (
        remembered(gain, f"{name} score32", lambda: Formula({}, [quick], np.float32)),
        remembered(gain, f"{name} weigh", lambda: Formula({0: irls_weight}, [exact])),
    )


@stage
def set_loss(points: PointSet, scale: float, truncation: float, prior_share: float) -> None:
    """Score at these distances from now on. The prior weights count for a share from 0 to 1."""
    points.loss[0], points.loss[1], points.loss[2] = scale * scale, truncation * truncation, prior_share
    points.loss[3] = 0.0


@subkernel
def measure_table(points: PointSet, model: np.ndarray, table: np.ndarray, count: int, errors: np.ndarray) -> None:
    """Write the errors of `model` on the first `count` columns of any table."""
    evaluate(points.family.errors, points.known, model, 1, table, count, errors, errors)


@subkernel
def measure(points: PointSet, model: np.ndarray) -> None:
    """Write the points' errors under `model`."""
    measure_table(points, model, points.coordinates, points.count, points.errors)


@subkernel
def score(points: PointSet, model: np.ndarray) -> float:
    """Return the score of `model`, and leave the points with their errors and weights."""
    measure(points, model)
    sums = points.scratch.sums
    evaluate(points.family.weigh, points.loss, model, 1, points.errors_and_priors, points.count, points.weights, sums)
    return sums[0] - (points.loss[3] * prior_cost(points, model) if points.loss[3] else 0.0)


@subkernel
def prior_cost(points: PointSet, model: np.ndarray) -> float:
    """Return what the family's prior charges for `model`, from 0 for a usual one to 1."""
    outputs = points.scratch.solutions
    evaluate(points.family.prior_cost, points.known, model, 1, points.coordinates, 1, outputs, points.scratch.sums)
    return outputs[0, 0]


@stage
def rescore(points: PointSet) -> None:
    """Score the model again, after a change of the loss."""
    points.score = score(points, points.model)
