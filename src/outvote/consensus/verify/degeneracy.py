"""The degeneracy test asks whether the data determine a model, or only a simpler one that it contains.

The richer model stands exactly when its support clearly off the simpler one is beyond chance. The same points,
sampled by themselves, also free a search that the simpler model has captured. For a fundamental matrix that is the
plane and parallax of DEGENSAC (Chum, Werner and Matas 2005).
"""

import math

from outvote._jit import evaluate, stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.consensus.data.repeats import spread_to_shared_places
from outvote.consensus.data.subsets import copy, pair_wrongly, take_by_error
from outvote.consensus.search.irls import irls, polish_shortlist
from outvote.consensus.search.loransac import optimize_locally
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.refinement import FINAL_STEPS, refine_best
from outvote.consensus.search.sampling import mean_prior_weight
from outvote.consensus.search.scoring import measure, set_loss
from outvote.consensus.search.stopping import CONVERGING_SHARE, samples_for
from outvote.consensus.state import BATCH, CAPACITY, FamilyCode, Workspace
from outvote.consensus.verify.histogram import EXACT
from outvote.consensus.verify.imperfection import discount_imperfection
from outvote.consensus.verify.majority import BLOB_SHARE, is_one_piece, thickness
from outvote.consensus.verify.nfa import is_significant
from outvote.consensus.verify.noise import estimate_best_noise, estimate_noise
from outvote.numerics.probability import log_f_tail

# Noise alone leaves hardly a point beyond this many thresholds.
OFF_BY_NOISE = 1.4
# But a real plane is not quite flat, nor a lens free of distortion, and a fundamental matrix hides what part of that
# runs along its epipolar lines. Such imperfection reaches this many thresholds,
OFF_BY_IMPERFECTION = 2.4
# but no more than this many frame units.
MOST_IMPERFECTION = 1 / 40
# Inliers spread away from a simpler model of lower dimension if this share of them is clearly off it.
SPREAD_SHARE = 0.25
# They curve away from one of the same dimension if it doubles their variance, and by more than a real surface warps:
# this many frame units.
LEAST_BEND = 1 / 80
# Noise does that with at most this log probability.
FALSE_BEND = math.log(1e-3)
# Hypotheses are scored in float32, which cannot tell fewer frame units than this.
LEAST_OFF = 1e-5
# This many inliers show whether another kind of model fits a good share of them.
PROBE_POINTS = 128
# A rough simpler model is worth testing against if it fits this share of them.
WORTH_TESTING = 0.25
# Points below this share of the inliers' mean prior weight count for less.
FAIR_PRIOR = 0.4
# Up to this share of the mismatches may share one direction,
SLIDING_SHARE = 0.4
# and those are at most this share of the inliers.
TRACE = 0.05
# With this share of the inliers on the simpler model, samples rarely leave it.
CAPTURING = 0.65
# The first round of completions has this many samples, and all rounds together at most this many.
FIRST_COMPLETIONS = 128
MOST_COMPLETIONS = 2048


@subkernel
def _clearly_off(threshold: float) -> float:
    """Return the distance from a simpler model that its own inliers do not reach."""
    return max(OFF_BY_NOISE * threshold, min(OFF_BY_IMPERFECTION * threshold, MOST_IMPERFECTION), LEAST_OFF)


@stage
def probe(space: Workspace, family: FamilyCode, known: F64_1D, threshold: float, share: float) -> bool:
    """Sample `family` on the best model's inliers. If that fits a `share` of them, polish it as the rival's model."""
    if not family.sample_size:
        return False
    data, rival = space.data, space.rival
    measure(data, data.model)
    count = take_by_error(rival, data, 0.0, threshold**2, PROBE_POINTS)
    rival.family = family
    if count < family.sample_size:
        return False
    copy(rival.known, known, family.known_count)
    copy(rival.base, data.model, data.family.size)
    set_loss(rival, _clearly_off(threshold), _clearly_off(threshold), False)  # a point gains one bit at most
    sample_round(rival, BATCH, 1)
    if not rival.shortlist_scores[0] > share * count:
        return False
    polish_shortlist(rival, rival, space.spare)
    return True


@stage
def is_degenerate(space: Workspace, may_search: bool) -> bool:
    """Say whether the best model is no more than a simpler one, which is then the rival's `base`."""
    threshold = space.data.noise.threshold
    if not probe(space, space.simpler, space.simpler_known, threshold, WORTH_TESTING):
        return False
    if may_search:
        stands_off = stands_off_rival(space, threshold)
    else:
        stands_off = support_off_rival(space, threshold, space.completion.sample_size) > 0
    return not stands_off and not _spreads_away(space)


@subkernel
def _spreads_away(space: Workspace) -> bool:
    """Say whether the inliers, as one thin piece, leave the simpler model.

    Too few crowds of them may be clearly off it to rule out chance. But a line or a plane still spreads where a point
    or a line does not, and a curve bends, which is a matter for an F test.
    """
    data, inliers, simpler, noise = space.data, space.local, space.simpler, space.data.noise
    measure(data, data.model)
    if simpler.pairings or not thickness(data, inliers) <= BLOB_SHARE * data.family.blob_thickness:
        return False
    count, off = inliers.count, _clearly_off(noise.threshold)
    inliers.family = simpler
    copy(inliers.known, space.simpler_known, simpler.known_count)
    copy(inliers.model, space.rival.base, simpler.size)
    set_loss(inliers, off, 4 * off, False)
    irls(inliers, FINAL_STEPS, 0.1, 1.0)
    measure(inliers, inliers.model)
    gained, far, redundancy = 0.0, 0, count * data.family.codimension - data.family.freedoms
    for column in range(count):
        # No point counts for more than being clearly off, since any model can bend to take in a few far ones.
        gained += min(inliers.errors[column], off * off) - data.errors[inliers.origins[column]]
        far += inliers.errors[column] > off * off
    inliers.family, freedoms = data.family, max(data.family.freedoms - simpler.freedoms, 1)
    if simpler.codimension > data.family.codimension:
        spreads = far >= max(SPREAD_SHARE * count, 2 * data.family.sample_size)
    else:
        spreads = redundancy >= 1 and gained >= count * max(noise.sigma, LEAST_BEND) ** 2
        spreads = (
            spreads and log_f_tail(gained / (freedoms * noise.sigma**2 + EXACT**2), freedoms, redundancy) < FALSE_BEND
        )
    return spreads and (data.family.pairings > 0 or is_one_piece(inliers, noise.resolution))


@stage
def stands_off_rival(space: Workspace, threshold: float) -> bool:
    """Search among the points off the rival's simpler model, then test the best model on those points alone."""
    data, rest, request, progress, size = space.data, space.rival, space.request, space.progress, space.family.size
    needed, drawn = space.completion.sample_size, 0
    support = support_off_rival(space, threshold, needed)
    count = rest.count
    is_captured = count >= needed and data.count - count >= CAPTURING * data.noise.support
    if not (is_captured and space.completion.roots) or request.is_unrefined or request.is_out_of_time:
        return support > 0
    rest.family = space.completion
    set_loss(rest, progress.loss_scale, progress.truncation, progress.uses_priors)
    copy(space.kept_model, data.model, size)
    while True:
        wanted = samples_for(CONVERGING_SHARE * (support / count) ** needed, request.confidence)
        left = int(min(wanted, MOST_COMPLETIONS, 4 * float(count) ** needed)) - drawn
        if left <= 0:
            return support > 0
        samples = min(max(left, BATCH), max(drawn, FIRST_COMPLETIONS))
        sample_round(rest, samples, 2)
        drawn += samples
        if optimize_locally(space, rest) if support else _stands_once_polished(space, threshold):
            refine_best(space)
            copy(space.kept_model, data.model, size)
            copy(rest.model, data.model, size)
            support = _significant_support(space, threshold, needed)
        copy(data.model, space.kept_model, size)  # a slight gain on a few points is no match for a refinement on all


@subkernel
def _stands_once_polished(space: Workspace, threshold: float) -> bool:
    """Make the best of the rival's shortlist the best model, whatever its score, and test it.

    Among the many models that fit one plane, luck with its points can outweigh a few points off it.
    """
    data, rest = space.data, space.rival
    data.score = 0.0
    set_loss(data, space.progress.final_loss_scale, space.progress.final_truncation, False)
    polish_shortlist(data, rest, space.spare)
    copy(rest.model, data.model, data.family.size)
    if not _significant_support(space, threshold, rest.family.sample_size):
        return False
    data.noise.significant = False  # until the refinement has tested it
    estimate_best_noise(space)
    return True


@stage
def support_off_rival(space: Workspace, threshold: float, needed: int) -> int:
    """Give the rival the points clearly off its model. Return their support for the best one, if beyond chance."""
    has_enough = _take_off(space, threshold) >= needed
    return _significant_support(space, threshold, needed) if has_enough else 0


@stage
def _significant_support(space: Workspace, threshold: float, needed: int) -> int:
    """Return the support among the rival's points if that is beyond chance, and else zero. `needed` of it is free.

    Points of far lower quality than the other inliers count for less: mismatches along an edge or a row of
    windows share a direction, just as parallax does.
    """
    rest, progress = space.rival, space.progress
    estimate_noise(rest, needed, 0.0, threshold)
    if progress.uses_priors:
        progress.off_quality = mean_prior_weight(rest, rest.noise.band) / (progress.inlier_prior + 1e-9)
    share = min(progress.off_quality / FAIR_PRIOR, 1.0) if progress.uses_priors else 1.0
    if progress.is_off_by_depth and _are_mismatches(space):
        return 0
    return rest.noise.support if is_significant(rest, space.spare, int(rest.noise.support * share), needed) else 0


@subkernel
def _are_mismatches(space: Workspace) -> bool:
    """Say whether the rival's inliers are a trace of all inliers, and a minority of the matches that stray as far.

    Mismatches slide along edges, so more of them share a direction than chance would have it.
    """
    rest, distances, band = space.rival, space.data.scratch.distances, space.rival.noise.band
    if not 0 < rest.noise.support < TRACE * space.data.noise.support:
        return False
    total = 0.0
    for column in range(rest.count):
        total += math.log(distances[rest.origins[column]]) if rest.errors[column] < band * band else 0.0
    reach, near, supporting = 2 * math.exp(total / rest.noise.support), 0, 0
    for column in range(rest.count):
        is_near = distances[rest.origins[column]] < reach
        near, supporting = near + is_near, supporting + (is_near & (rest.errors[column] < band * band))
    return supporting < SLIDING_SHARE * near


@subkernel
def _take_off(space: Workspace, threshold: float) -> int:
    """Give the rival the points that are off its model, and keep that model as the base for their samples."""
    rest, data = space.rival, space.data
    places, distances, distance = data.family.places, data.scratch.distances, _clearly_off(threshold)
    evaluate(rest.family.distances, rest.known, rest.model, 1, data.coordinates, data.count, distances, distances)
    are_images = len(places) > 1 and places[0, 1] - places[0, 0] >= 2 and places[1, 1] - places[1, 0] >= 2
    is_lower = rest.family.pairings > 0 and rest.family.codimension > data.family.codimension
    space.progress.is_off_by_depth = are_images and is_lower
    if space.progress.is_off_by_depth:
        discount_imperfection(space, threshold, distances)
    for place in range(len(places) if len(places) > 1 else 0):
        # A second match to a point that the simpler model explains is repeated texture, not parallax.
        spread_to_shared_places(data, distances, places[place, 0], places[place, 1], distance)
    for column in range(data.count):
        data.errors[column] = distances[column] ** 2
    copy(rest.base, rest.model, rest.family.size)
    count = take_by_error(rest, data, distance * distance, math.inf, CAPACITY)
    pair_wrongly(rest)
    return count
