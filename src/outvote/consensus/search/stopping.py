"""The stopping rule: sampling ends once a better model would probably have been found."""

import math

from outvote._jit import kernel, stage, subkernel
from outvote.consensus.search.sampling import clean_probability, mean_prior_weight
from outvote.consensus.search.scoring import rescore, set_loss
from outvote.consensus.state import PointSet, Workspace
from outvote.numerics import probability

# This share of the clean samples leads to the model. The others are too close together, or too noisy.
CONVERGING_SHARE = 0.4
# Inliers that spread over fewer frame units than this are a clump, whose samples say little about the rest.
CLUMP = 0.25
# Even of a far smaller clump's samples, this share is useful.
LEAST_USEFUL_SHARE = 1 / 400
# This many points show how far the inliers spread.
SPREAD_POINTS = 1024
# A tiny input is exhausted once each possible sample has been drawn this many times.
SUBSET_VISITS = 20
# Inliers with a lower mean prior weight than this show that the caller's quality points the wrong way.
REVERSED_QUALITY = 0.8

samples_for = subkernel(probability.samples_for)


@kernel
def confidence_of(clean_probability: float, samples: int) -> float:
    """Return the probability that so many samples lead to a model whose samples are this likely to be clean."""
    return 1 - (1 - CONVERGING_SHARE * clean_probability) ** samples


@subkernel
def samples_left(space: Workspace) -> int:
    """Return how many more samples the confidence calls for, within the budget."""
    data, progress, subsets = space.data, space.progress, 1.0
    for drawn in range(data.family.sample_size):
        subsets *= (data.count - drawn) / (drawn + 1)
    most = min(float(space.request.budget), SUBSET_VISITS * subsets + 0.5)
    if data.noise.significant:
        most = min(most, samples_for(CONVERGING_SHARE * progress.clean_probability, space.request.confidence))
    return int(most - progress.samples)


@stage
def update_stopping_rule(space: Workspace) -> None:
    """Score the best model under the search's loss, and work out how likely a sample is to be clean."""
    data, progress = space.data, space.progress
    band = min(data.noise.band, progress.truncation)
    while True:
        set_loss(data, progress.loss_scale, progress.truncation, progress.uses_priors)
        rescore(data)
        progress.inlier_prior = mean_prior_weight(data, band)
        if not (progress.uses_priors and data.noise.significant and progress.inlier_prior < REVERSED_QUALITY):
            break
        progress.uses_priors = False
    progress.clean_probability = clean_probability(data, band)
    if not data.family.is_cluster:
        useful = (_inlier_spread(data, progress.truncation) / CLUMP) ** 4
        progress.clean_probability *= min(max(useful, LEAST_USEFUL_SHARE), 1.0)
    progress.is_refined = False


@subkernel
def _inlier_spread(points: PointSet, band: float) -> float:
    """Return how widely the points within `band` spread, at the place where they do most.

    It is a mean absolute deviation, since any model can bend to take in a few far points.
    """
    errors, count, most = points.errors, min(points.count, SPREAD_POINTS), 0.0
    for start, stop in points.family.places:
        squares = 0.0
        for row in range(start, stop):
            values, inliers, total, deviation = points.coordinates[row], 1e-9, 0.0, 0.0
            for column in range(count):
                inliers += 1.0 if errors[column] < band * band else 0.0
                total += values[column] if errors[column] < band * band else 0.0
            mean = total / inliers
            for column in range(count):
                deviation += abs(values[column] - mean) if errors[column] < band * band else 0.0
            squares += (deviation / inliers) ** 2
        most = max(most, squares)
    return math.sqrt(most)
