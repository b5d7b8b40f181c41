"""Data may hold several structures, and the score that ranks hypotheses does not say which to return.

It favours a sharp minority, such as clipped readings, over a noisy majority. And a loss that is wider than the gap
between two structures favours their average. These steps leave the one structure with the most rows.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import copy, pair_wrongly, take_by_error
from outvote.consensus.search.irls import POLISH_STEP, irls, polish_shortlist
from outvote.consensus.search.loransac import assess_best
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.refinement import FINAL_STEPS, FINAL_TOLERANCE, refine_best
from outvote.consensus.search.scoring import measure, measure_table, score, set_loss
from outvote.consensus.search.stopping import CONVERGING_SHARE, samples_for
from outvote.consensus.state import BATCH, CAPACITY, PointSet, Workspace
from outvote.consensus.verify.histogram import CLEAR_CONTRAST, WIDEST_BIN, bin_of, first_gap
from outvote.consensus.verify.majority import MAJORITY, THIN, count_inliers, thickness
from outvote.consensus.verify.nfa import is_real
from outvote.consensus.verify.noise import estimate_noise, may_be_slab
from outvote.spatial.distances import squared_distances

# This many points show a structure that holds a good share of them.
PROBE_POINTS = 128
# Inliers whose median residual is below this share of a Gaussian's have a heavy tail, or a smaller second layer.
HEAVY_TAIL = 0.8
# From one doubling of the distance to the next, a heavy tail loses less than this factor of its points.
TAIL_DECAY = 10
# A layer within the inliers is sought with a loss that is truncated at these shares of their noise. Under the
# first, a flexible model may still cross from one layer to the other.
LAYER_TRUNCATIONS = (0.5, 0.2, 0.1)
# It is worth a closer look if it scores this many times as much as the best model does there.
LAYER_GAIN = 1.15
# Two layers that cross have this many times less noise than one band around both.
CROSSING_SHARPNESS = 3.0
# Their points are neighbours at least this share as often as at random. The pieces of a bend lie apart.
LEAST_MINGLING = 0.5

# A second structure with this share of the first one's rows is worth telling of.
NEARLY_AS_LARGE = 0.75
# The points beyond this many thresholds are left over. Nearer ones are the tail of the inliers.
LEFT_OVER = 2.0
# Enough of them are searched for such a structure to have this many.
LEAST_MEMBERS = 40
# They get at most this share of the samples of the search, which has already ranked structures that are as sharp.
SAMPLE_SHARE = 0.25
# They get none if those would find it less often than this.
WORTH_TRYING = 0.1
# Their loss is truncated at no more than this many frame units.
WIDEST_TRUNCATION = 1 / 8
# A larger structure is sought at most this many times over.
MOST_REPLACEMENTS = 3


@stage
def split_layers(space: Workspace) -> None:
    """If the inliers are two layers, with a gap between them or crossing, make one of those the best model."""
    data, layer, noise, family = space.data, space.rival, space.data.noise, space.family
    if noise.sigma <= noise.resolution or noise.is_exact:
        return
    gaussian_median = math.sqrt(family.codimension * (1 - 2 / (9 * family.codimension)) ** 3) * noise.sigma
    is_lopsided = noise.median < HEAVY_TAIL * gaussian_median
    if is_lopsided and family.pairings and _tail_goes_on(data):
        return
    if take_by_error(layer, data, 0.0, noise.threshold**2, PROBE_POINTS) < 4 * family.sample_size:
        return
    for share in LAYER_TRUNCATIONS:
        if (
            not _find_sharper(layer, data.model, share * noise.sigma * math.sqrt(family.codimension))
            and not is_lopsided
        ):
            return
        if _is_crossed(space, layer):
            space.progress.widest_band = 2 * layer.noise.threshold  # or else the noise would take in both again
            _replace_best(space, layer)
            return
        estimate_noise(layer, family.sample_size, 0.0, math.inf)
        lowest = bin_of(max(layer.noise.band / 2, layer.noise.resolution) ** 2)
        if first_gap(layer, family.sample_size, lowest, WIDEST_BIN) < WIDEST_BIN:
            _replace_best(space, layer)
            return


@subkernel
def _is_crossed(space: Workspace, layer: PointSet) -> bool:
    """Say whether the inliers off a far sharper model follow a second one. Layers that cross leave no gap."""
    estimate_noise(layer, space.family.sample_size, 0.0, space.data.noise.sigma / 2)
    rest, threshold, size = space.spare, layer.noise.threshold, space.family.sample_size
    if not CROSSING_SHARPNESS * max(layer.noise.sigma, layer.noise.resolution) < space.data.noise.sigma:
        return False
    measure(layer, layer.model)
    count = take_by_error(rest, layer, threshold**2, math.inf, PROBE_POINTS)
    if count < 3 * size or _mingling(layer, rest) < LEAST_MINGLING * (1 - count / layer.count):
        return False
    set_loss(rest, threshold, 2 * threshold, False)
    sample_round(rest, BATCH, 1)
    if not rest.shortlist_scores[0] > 0:
        return False
    copy(rest.model, rest.shortlist[0], space.family.size)
    irls(rest, FINAL_STEPS, 1.0, POLISH_STEP)
    measure(rest, rest.model)
    rest.noise.threshold = threshold
    return count_inliers(rest) - size >= MAJORITY * (count - size)


@subkernel
def _mingling(points: PointSet, rest: PointSet) -> float:
    """Return the share of `rest`, which was taken from `points`, whose neighbour along the model is its inlier."""
    distances, mingled = points.scratch.values32[0][: points.count], 0
    for own in rest.origins[: rest.count]:
        squared_distances(points.coordinates32, own, points.coordinates32, 0, distances)
        for other in range(points.count):  # the gap between the layers does not count
            distances[other] -= (math.sqrt(points.errors[own]) - math.sqrt(points.errors[other])) ** 2
        distances[own] = math.inf
        mingled += points.errors[distances.argmin()] < points.noise.threshold**2
    return mingled / rest.count


@subkernel
def _tail_goes_on(points: PointSet) -> bool:
    """Say whether the residuals thin out as a heavy tail does. Those of a second layer end abruptly."""
    errors, limit, last, beyond = points.errors, points.noise.threshold**2, 0, 0
    for column in range(points.count):
        last += (errors[column] > limit / 4) & (errors[column] <= limit)
        beyond += (errors[column] > limit) & (errors[column] <= 4 * limit)
    return TAIL_DECAY * (beyond + 1) > last


@subkernel
def _find_sharper(points: PointSet, model: np.ndarray, truncation: float) -> bool:
    """Look for a model that scores clearly better than this one under so narrow a loss."""
    set_loss(points, truncation / 2, truncation, False)
    # A hypothesis also gains from passing through its own sample.
    own, points.score = score(points, model) + points.family.sample_size * math.log2(5), 0.0
    sample_round(points, BATCH, 1)
    is_promising = points.shortlist_scores[0] > own / LAYER_GAIN
    copy(points.model, points.shortlist[0] if is_promising else model, points.family.size)
    if not is_promising:
        return False
    irls(points, FINAL_STEPS, 1.0, POLISH_STEP)  # the wider loss of polishing would lead back to the average
    return points.score > LAYER_GAIN * own


@stage
def prefer_largest(space: Workspace) -> None:
    """Make the largest structure the best model, and record the support of a second one that is nearly as large."""
    data, rest = space.data, space.rival
    for _ in range(MOST_REPLACEMENTS):
        measure(data, data.model)
        support = _net_support(data)
        if not _find_among_leftovers(space, NEARLY_AS_LARGE * support):
            return
        other = _net_support(rest)
        space.progress.second_support = int(other)
        if other <= support:
            return
        space.progress.second_support = int(support) if support >= NEARLY_AS_LARGE * other else 0
        copy(space.kept_model, data.model, space.family.size)
        _replace_best(space, rest)
        if may_be_slab(data) and not (data.noise.significant and data.noise.support >= MAJORITY * rest.count):
            # It stood out only while the first structure's points were missing.
            copy(rest.model, space.kept_model, space.family.size)
            _replace_best(space, rest)
            space.progress.second_support = 0
            return


@subkernel
def _net_support(points: PointSet) -> float:
    """Count the inliers, less those that chance puts among them."""
    inliers = count_inliers(points)
    return inliers - min(points.noise.chance, 0.5) * (points.count - inliers)


@subkernel
def _find_among_leftovers(space: Workspace, wanted: float) -> bool:
    """Look for a structure with so many of the points that the best model leaves, as the rival's model."""
    data, rest, family, errors = space.data, space.rival, space.family, space.data.errors
    beyond, left = (LEFT_OVER * data.noise.threshold) ** 2, 0
    for column in range(data.count):
        errors[column] = errors[column] if errors[column] < 1e100 else 1e100  # a point that is not plausible too
        left += errors[column] >= beyond
    if left < wanted:
        return False
    share, given = wanted / left, space.request.threshold / space.unit
    most = min(max(SAMPLE_SHARE * space.progress.samples, BATCH), space.request.budget)
    if data.noise.is_exact:
        # One layer of a grid has blinded the search to all that is noisy, so seek at least what these samples can find.
        share = max(share, min(1 / (CONVERGING_SHARE * most), 1.0) ** (1 / family.sample_size))
    probability = CONVERGING_SHARE * share**family.sample_size
    samples = int(min(max(samples_for(probability, space.request.confidence), BATCH), most))
    count = take_by_error(rest, data, beyond, math.inf, int(max(LEAST_MEMBERS / share, PROBE_POINTS)))
    if samples * probability < WORTH_TRYING or count <= 2 * family.sample_size:
        return False
    # Chance puts a quarter as many points within this loss as the structure would.
    truncation = given or min((share / 4) ** (1 / family.codimension), WIDEST_TRUNCATION)
    set_loss(rest, truncation / 4, truncation, space.progress.uses_priors)
    sample_round(rest, samples, 1)
    if not rest.shortlist_scores[0] > share * count + family.sample_size * math.log2(17):
        return False
    polish_shortlist(rest, rest, space.spare)
    copy(space.kept_model, rest.model, family.size)
    take_by_error(rest, data, beyond, math.inf, CAPACITY)
    copy(rest.model, space.kept_model, family.size)
    pair_wrongly(rest)
    _refine(rest, given or math.inf)
    return _net_support(rest) >= wanted and _is_own_structure(rest, data, space.spare)


@subkernel
def _refine(points: PointSet, widest: float) -> None:
    for _ in range(2):
        estimate_noise(points, points.family.sample_size, 0.0, widest)
        set_loss(points, points.noise.loss_scale, points.noise.truncation, False)
        irls(points, FINAL_STEPS, FINAL_TOLERANCE, 1.0)
    estimate_noise(points, points.family.sample_size, 0.0, widest)
    points.noise.threshold = min(points.noise.threshold, widest)


@subkernel
def _is_own_structure(rest: PointSet, data: PointSet, spare: PointSet) -> bool:
    """Say whether the model of the leftovers is real, and more than a blob, or clutter around the best model."""
    limit, around = rest.noise.threshold**2, 0
    for column in range(rest.count):
        around += (rest.errors[column] <= limit) & (data.errors[rest.origins[column]] <= limit)
    if 2 * around > count_inliers(rest):
        return False
    is_clear = -math.log(rest.noise.chance) >= CLEAR_CONTRAST / (1 + rest.family.has_response)
    if rest.family.pairings or rest.family.is_cluster:
        return is_clear and is_real(rest, spare)
    # A wide band through a room's furniture holds many points too, but it leaves many more beside it.
    if not is_clear and (rest.noise.support < MAJORITY * rest.count or _takes_in_best(rest, data)):
        return False
    return thickness(rest, spare) <= THIN and is_real(rest, spare)


@subkernel
def _takes_in_best(rest: PointSet, data: PointSet) -> bool:
    """Say whether most inliers of the best model would pull at that of the leftovers, as a floor at its clutter."""
    errors, taken = data.scratch.values, 0
    measure_table(data, rest.model, data.coordinates, data.count, errors)
    for column in range(data.count):
        taken += (data.errors[column] <= data.noise.threshold**2) & (errors[column] <= rest.noise.truncation**2)
    return 2 * taken > count_inliers(data)


@stage
def _replace_best(space: Workspace, found: PointSet) -> None:
    copy(space.data.model, found.model, space.family.size)
    space.progress.widest_truncation = max(space.progress.widest_truncation, found.noise.threshold)
    assess_best(space)
    refine_best(space)
