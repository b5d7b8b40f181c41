"""In a mixture, points belong to a model only by degrees. These steps fit one model to points with such weights.

Its residuals follow Student's t, whose log density is the engine's score. Scales and truncations are squared
distances. Weights have a float32 for each loaded point.
"""

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import F32_1D, F64_1D
from outvote.consensus.data.subsets import copy, gather, pair_wrongly
from outvote.consensus.randomness import reserve_random, scramble
from outvote.consensus.search.irls import POLISH_STEP, irls
from outvote.consensus.search.loransac import SCALES_IN_TRUNCATION
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.scoring import measure
from outvote.consensus.state import PointSet, Workspace
from outvote.consensus.verify.histogram import EXACT

# Student's t with this many degrees of freedom has a tail as heavy as real ones are.
TAIL = 2.0
# Beyond this squared distance, in frame units, nothing counts.
FAR = 1e4
# A point with less weight than this takes no part in a refit.
LEAST_WEIGHT = 0.1
# This many points refit a model about as well as all would.
REFIT_POINTS = 256
# A refit ends once a step gains fewer bits than this for each point.
REFIT_TOLERANCE = 0.01
# A restart begins with this many times the scale, so that a rough model feels the points that it misses.
RESTART_WIDENING = 25.0


@stage
def squared_errors(space: Workspace, model: F64_1D, errors: F64_1D) -> None:
    """Write each loaded point's squared distance to `model`."""
    measure(space.data, model)
    copy(errors, space.data.errors, len(errors))


@subkernel
def _take_weighted(subset: PointSet, points: PointSet, weights: np.ndarray, least: float, limit: int) -> int:
    """Give `subset` the first `limit` points that weigh more than `least`, with their weights as the priors."""
    count, origins = 0, subset.origins
    for column in range(points.count):
        origins[np.uint64(count)] = column
        count += weights[column] > least
        if count == limit:
            break
    subset.family, subset.random_state = points.family, scramble(reserve_random(points, 1))
    copy(subset.known, points.known, points.family.known_count)
    gather(subset, points, count)
    for index in range(count):
        subset.prior_weights32[index] = subset.prior_weights[index] = weights[origins[index]]
    return count


@kernel
def take_members(subset: PointSet, points: PointSet, weights: F32_1D) -> int:
    """Give `subset` the points that weigh more than one half, as if they had been loaded by themselves."""
    count = _take_weighted(subset, points, weights, 0.5, points.count)
    subset.prior_weights[:count], subset.prior_weights32[:count] = 1.0, 1.0
    pair_wrongly(subset)
    return count


@subkernel
def _set_squared_loss(points: PointSet, scale: float, truncation: float) -> None:
    points.loss[0], points.loss[1], points.loss[2], points.loss[3] = scale, truncation, 1.0, 0.0


@stage
def sample_weighted(
    space: Workspace, model: F64_1D, weights: F32_1D, truncation: float, samples: int, errors: F32_1D
) -> int:
    """Write the best hypothesis from the points that have weight, and their errors. Return their number, or zero."""
    points = space.local
    count = _take_weighted(points, space.data, weights, 0.0, space.data.count)
    if count <= points.family.sample_size:
        return 0
    _set_squared_loss(points, truncation / SCALES_IN_TRUNCATION**2, truncation)
    sample_round(points, samples, 1)
    if not points.shortlist_scores[0] > 0:
        return 0
    copy(model, points.shortlist[0], len(model))
    measure(points, model)
    copy(errors, points.errors, count)
    return count


@stage
def refit_weighted(space: Workspace, model: F64_1D, scale: float, weights: F32_1D) -> float:
    """Move the model towards the points, and return its new scale. This is the M step of expectation-maximization."""
    points = space.local
    count = _take_weighted(points, space.data, weights, LEAST_WEIGHT, REFIT_POINTS)
    copy(points.model, model, len(model))
    _set_squared_loss(points, scale, FAR)
    irls(points, 2, REFIT_TOLERANCE * count, POLISH_STEP)
    copy(model, points.model, len(model))
    measure(points, model)
    return _improve_scale(points, _improve_scale(points, scale))


@subkernel
def _improve_scale(points: PointSet, scale: float) -> float:
    """Step towards the most likely scale (Kent, Tyler and Vardi 1994), with what the model has absorbed."""
    errors, priors, codimension = points.errors, points.prior_weights, points.family.codimension
    members = weights = total = 0.0
    for column in range(points.count):
        error = errors[column] if errors[column] < FAR else FAR
        weight = priors[column] / (scale + error)
        members, weights, total = members + priors[column], weights + weight, total + weight * error
    inflation = members * codimension / max(members * codimension - points.family.freedoms, 1.0)
    fitted = TAIL * total / (codimension * weights) * inflation
    return min(fitted, FAR) if fitted > EXACT**2 else EXACT**2


@kernel
def restart_weighted(space: Workspace, model: F64_1D, scale: float, weights: F32_1D, samples: int) -> None:
    """Replace the model by the best that IRLS reaches from it, or from the two best of fresh samples."""
    points, best = space.local, 0.0
    count = _take_weighted(points, space.data, weights, 0.0, REFIT_POINTS)
    if count < points.family.sample_size:
        return
    _set_squared_loss(points, 4 * scale, 1000 * scale)
    sample_round(points, samples, 2)
    copy(points.shortlist[2], model, len(model))
    for start in range(3):
        if start == 2 or points.shortlist_scores[start] > 0:
            copy(points.model, points.shortlist[start], len(model))
            for widening in (RESTART_WIDENING, 1.0):
                _set_squared_loss(points, widening * scale, FAR)
                irls(points, 4, REFIT_TOLERANCE * count, POLISH_STEP)
            if points.score > best:
                best = points.score
                copy(model, points.model, len(model))
