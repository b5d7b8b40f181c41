"""IMPSAC (Torr and Davidson 2003): the posterior at each scale of two images guides the next finer one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from outvote.consensus.estimator import Estimator
from outvote.features.guided import NEIGHBOURS, RATIO, SLACK, expected_places
from outvote.features.harris import MARGIN, corners
from outvote.features.matching import Ranking, match
from outvote.features.pairs import ImagePair, verify_matches
from outvote.features.records import Features, Matches
from outvote.fitting.arguments import Options, as_arrays, as_family
from outvote.fitting.bayes.likelihood import Likelihood
from outvote.fitting.bayes.posterior import Posterior, sample_posterior
from outvote.fitting.result import Fit
from outvote.fitting.verdict import as_fit
from outvote.imaging.gray import as_gray
from outvote.models.views.fundamental import Fundamental

# The longer side of the coarsest scale, in pixels, at least. Fewer leave too few corners.
COARSEST_SIDE = 160
# Beyond about this side, corners are too many and too alike to be matched without a guide.
LARGEST_UNGUIDED_SIDE = 4 * COARSEST_SIDE
# The turns that are tried, in radians. The correlation of patches survives about ten degrees.
TURNS = np.radians(np.arange(0, 360, 20))
# Draws from the posterior. They give its spread to about an eighth.
PARTICLES = 32
# A window is widened by this many standard deviations of the draws, so it misses about one match in 370.
DEVIATIONS = 3.0
# The window around a plane that only stands in, in thresholds. It is wide so that points off it can be found.
PARALLAX_SLACK = 16.0
# The correlation that a match needs, since a lone candidate in its window passes any ratio test.
LEAST_CORRELATION = 0.7
# The least and the most factor by which image 2 is stretched to look like image 1. Beyond them, corners differ.
STRETCHES = 0.4, 2.5


@dataclass(frozen=True)
class _Belief:
    """What one scale hands to the next."""

    fit: Fit[Any]
    inliers: Matches
    posterior: Posterior
    slack: float  # thresholds, by which a match may be off the model


def impsac(image1: Any, image2: Any, model: Any = Fundamental, *, seed: int = 0) -> ImagePair:
    """Match two images from coarse to fine, with corners alone, whatever the turn between them.

    At the coarsest scale that shows a relation, all corners are compared. From there on, draws from the posterior
    set the window in which each corner is sought, the order in which matches are sampled, and the first hypothesis.
    In the result, `putative` and `first_fit` are those of that first scale.

    Args:
        image1, image2: Gray or RGB arrays, as from `io.read_image`.
        model: `Fundamental`, `AffineFundamental`, or a map such as `Homography`.
        seed: The same images and seed give the same result.
    """
    family, options = as_arrays(as_family(model), [np.empty((0, 2))] * 2)[0], Options(seed=seed)
    images = [Image.fromarray(as_gray(image, name)) for image, name in ((image1, "image1"), (image2, "image2"))]
    side, belief = max(*images[0].size, *images[1].size), None
    for level in range(max(int(math.log2(side / COARSEST_SIDE)), 0), -1, -1):
        zoom = 2**level
        if belief is None and side / zoom >= 2 * LARGEST_UNGUIDED_SIDE:
            break
        small1, small2 = (image.reduce(zoom) for image in images)
        first = _corners(small1, zoom, np.eye(2))
        if belief is None:
            second, putative = _match_at_any_turn(first, small2, zoom)
            pair = verify_matches((first, second), putative, family, seed=seed)
        else:
            second = _corners(small2, zoom, _linear_map(belief.inliers))
            matches = _match_within_belief(first, second, belief)
            result = _fit_within_belief(family, matches, belief, options)
            # Wrong matches crowd in the windows, and can pass for noise. True noise halves with each scale.
            if result.threshold > (widest := max(belief.fit.threshold / 2, zoom)):
                result = _fit_within_belief(family, matches, belief, Options(threshold=widest, seed=seed))
            pair = replace(pair, features=(first, second), matches=matches, fit=result)
        belief = _believe(pair.fit, family, pair.matches, options) or belief
    return pair


def _corners(image: Image.Image, zoom: int, linear: np.ndarray) -> Features:
    """The corners of a reduced image, in full-size pixels, with patches whose axes are the columns of `linear`."""
    size = np.array(image.size)
    extent = np.ceil(np.abs(np.linalg.inv(linear)) @ size - 1e-9).astype(int)
    shift = size / 2 - linear @ extent / 2  # Pillow counts from the corner of the first pixel
    coefficients = np.column_stack([linear, shift]).ravel().tolist()
    found = corners(image.transform(extent.tolist(), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR))
    points = (found.points + 0.5) @ linear.T + shift
    inside = ((points > MARGIN) & (points < size - MARGIN)).all(axis=1)
    return Features(points * zoom - 0.5, found.descriptors, found.sizes * zoom)[inside]


def _match_at_any_turn(first: Features, image: Image.Image, zoom: int) -> tuple[Features, Matches]:
    """Try every turn of the second image, and keep the one whose matches are the most distinct."""
    rotations = [np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]]) for turn in TURNS]
    seconds = (_corners(image, zoom, rotation) for rotation in rotations)
    return max(((second, match(first, second)) for second in seconds), key=lambda each: np.sum(each[1].quality ** 2))


def _linear_map(inliers: Matches) -> np.ndarray:
    """How image 1 is turned and stretched in image 2, on the whole."""
    linear = np.linalg.lstsq(inliers.x1 - inliers.x1.mean(axis=0), inliers.x2 - inliers.x2.mean(axis=0))[0].T
    left, stretches, right = np.linalg.svd(linear)
    return left * stretches.clip(*STRETCHES) @ right


def _believe(result: Fit[Any], family: Any, matches: Matches, options: Options) -> _Belief | None:
    """Parallax can be too small to see at a coarse scale. The simpler model is then the guide."""
    slack = SLACK
    if result.simpler is not None and callable(result.simpler.model):
        result, family, slack = result.simpler, family.simpler, PARALLAX_SLACK
    if not result or result.inliers.sum() < NEIGHBOURS:
        return None
    if not (callable(result.model) or hasattr(result.model, "epipolar_lines")):
        raise TypeError(f"A {family.name} cannot guide matching: give Fundamental, or a map such as Homography.")
    with Estimator(family, [matches.x1, matches.x2], None, options) as estimator:
        posterior = sample_posterior(estimator, result.model, _noise(result), estimator.unit)
    return _Belief(result, matches[result.inliers], posterior.resample(PARTICLES), slack)


def _match_within_belief(first: Features, second: Features, belief: _Belief) -> Matches:
    """A corner's window is as wide as the noise at the last scale, plus the disagreement among the draws there."""
    centers, directions, lengths = expected_places(first.points, belief.inliers, belief.fit.model)
    with np.errstate(invalid="ignore"):  # a center may be infinite
        spreads = np.sqrt(belief.posterior.errors(first.points, centers).mean(axis=0))
    widths = math.sqrt(2) * (belief.slack * max(belief.fit.threshold, 0.5) + DEVIATIONS * spreads)
    ranking = Ranking(first, second)
    ranking.compare_within(centers, directions, lengths + widths, widths)
    return ranking.winners(RATIO, LEAST_CORRELATION)


def _fit_within_belief(family: Any, matches: Matches, belief: _Belief, options: Options) -> Fit[Any]:
    """Weigh the draws by the new matches. The best is the first hypothesis, and all rank the matches for sampling."""
    posterior = belief.posterior
    likelihood = Likelihood(posterior.family.codimension, _noise(belief.fit), posterior.frame.scale[0])
    errors = posterior.errors(matches.x1, matches.x2)
    likeliest = posterior.models()[np.argmax(likelihood.log_likelihood(errors, 0.5))]
    quality = likelihood.odds(errors).mean(axis=0) * matches.quality
    with Estimator(family, [matches.x1, matches.x2], quality, options) as estimator:
        return as_fit(estimator.run(likeliest if posterior.family is family else None))


def _noise(result: Fit[Any]) -> float:
    """Identical images have none, and a likelihood needs some."""
    return max(result.sigma, 0.01)
