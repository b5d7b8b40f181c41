"""The first few views, which must show depth. Two leave much open, so each possibility is grown and then compared."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from outvote.fitting.fit import fit
from outvote.geometry.rotations import mirror
from outvote.models.poses.rotation import Rotation
from outvote.reconstruction.mapping.calibration import regroup_lenses
from outvote.reconstruction.mapping.growth import grow
from outvote.reconstruction.mapping.lenses import FOCALS
from outvote.reconstruction.mapping.motions import motions_of, sample_of
from outvote.reconstruction.mapping.refinement import adjust_globally
from outvote.reconstruction.mapping.scene import Scene
from outvote.viewgraph.graph import Link, Links, Pair

# What a turn of the camera must leave of the matches' motion, in tolerances, for a pair to show depth at all.
LEAST_PARALLAX = 1.5
# More parallax than this does not make a better start.
AMPLE_PARALLAX = 10.0
# The quantile of the matches at which parallax and angles are taken. Ahead of a walking camera, there are none.
NEAR_QUANTILE = 0.75
# Views beyond the pair. They decide the focal length, and which of two motions is true.
TRIAL_VIEWS = 2
# A start needs this many points: twice as many as place a view.
FEWEST_POINTS = 30
# The angle between a point's rays, in degrees, from which it shows depth: twice the least that a point may have.
LEAST_ANGLE = 2.0
# If features differ in size by more than this factor between two photos, one of them may be zoomed.
LEAST_ZOOM = 1.1
# If the points span less than this angle in degrees, perspective is too weak to tell near from far in two views.
NARROW_VIEW = 12.0
# A later trial must score this many times as high, so that EXIF and the usual focal length win a tie.
CLEARLY_BETTER = 1.01
# Focal lengths that differ by less than this share belong to one minimum. Four views tell them no better.
SAME_FOCAL = 0.03


def starting_pairs(empty: Scene, links: Links) -> list[Pair]:
    """Rank the pairs that no turn of the camera explains. First come those with many matches and much parallax."""
    scores = {}
    for pair, link in links.items():
        if (parallax := _parallax(empty, pair, link)) >= LEAST_PARALLAX:
            scores[pair] = link.strength * min(parallax, AMPLE_PARALLAX)
    return sorted(scores, key=lambda pair: -scores[pair])


def start(empty: Scene, pair: Pair, link: Link, allowed: np.ndarray) -> Scene | None:
    """Return the best model of the pair and of a few more views, unless its depth proves to be an illusion."""
    best, highest, found_by = None, 0.0, 0
    for trial, scene in _two_view_models(empty, pair, link):
        list(itertools.islice(grow(scene, allowed), TRIAL_VIEWS))
        if has_depth(scene) and (scene.placed.sum() > 2 or not link.planar):  # two views of a plane are ambiguous
            scene = regroup_lenses(scene)
            score = scene.score()
            tied = highest / CLEARLY_BETTER < score <= CLEARLY_BETTER * highest
            if score > CLEARLY_BETTER * highest:
                best, highest, found_by = scene, score, trial
            if tied and best and trial != found_by and _same_lenses(scene, best):  # one minimum, with a wide basin
                break
    return best


def has_depth(scene: Scene) -> bool:
    """Say whether enough points are seen from clearly different directions."""
    return bool(scene.triangulated.sum() >= FEWEST_POINTS and np.quantile(scene.angles(), NEAR_QUANTILE) >= LEAST_ANGLE)


def _same_lenses(first: Scene, second: Scene) -> bool:
    both = first.placed & second.placed
    return bool(np.allclose(first.focals[both], second.focals[both], rtol=SAME_FOCAL))


def _two_view_models(empty: Scene, pair: Pair, link: Link) -> Iterator[tuple[int, Scene]]:
    """Yield each model with the number of the focal lengths that it starts from."""
    for trial, calibrated in enumerate(_calibrations(empty, pair, link)):
        for motion in motions_of(calibrated, pair, link):
            scene = calibrated.copy()
            scene.place(pair[0], np.eye(3), np.zeros(3))
            scene.place(pair[1], motion.rotation, motion.translation)
            scene.triangulate(scene.tracks)
            if scene.triangulated.sum() < FEWEST_POINTS:
                continue
            for each in [scene, _depth_reversed(scene)] if _span(scene) < NARROW_VIEW else [scene]:
                adjust_globally(each, "none", 5)
                yield trial, each


def _calibrations(empty: Scene, pair: Pair, link: Link) -> Iterator[Scene]:
    """Yield empty scenes with EXIF's focal lengths, with those of other lenses, and with a zoom between the two."""
    priors, views = empty.priors, list(pair)
    lenses = priors.shared[views]
    if priors.known is not None or not priors.guessed[lenses].all():
        yield empty
    if priors.known is not None:
        return
    first, second = (empty.photos[view].sizes[rows] for view, rows in zip(pair, link.matches.T, strict=True))
    zoom = float(np.median(second / first) * priors.diagonals[lenses[0]] / priors.diagonals[lenses[1]])
    for ratio in [1.0, zoom] if abs(math.log(zoom)) > math.log(LEAST_ZOOM) else [1.0]:
        for focal in FOCALS:
            scene, focals = empty.copy(), focal * priors.diagonals[lenses] * (ratio**-0.5, ratio**0.5)
            scene.lenses[lenses[::-1], 0] = focals[::-1]
            if ratio != 1 and lenses[0] == lenses[1]:
                scene.separate(pair[1], focals[1])
            yield scene


def _span(scene: Scene) -> float:
    """Return the angle, in degrees, between the middle of the points and most of them, as the first view sees them."""
    rays = scene.points[scene.triangulated]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return math.degrees(np.quantile(np.linalg.norm(rays - rays.mean(axis=0), axis=1), 0.9))


def _depth_reversed(scene: Scene) -> Scene:
    """Return the mirror image that looks the same in parallel projection (the Necker reversal)."""
    other, middle = scene.copy(), np.median(scene.points[scene.triangulated], axis=0)
    for view in scene.views:
        sight = scene.poses[view] @ np.append(middle, 1)
        rotation = mirror(sight) @ scene.poses[view, :, :3] @ mirror(middle)
        other.place(view, rotation, sight - rotation @ middle)
    other.points = (scene.points - middle) @ mirror(middle) + middle
    return other


def _parallax(scene: Scene, pair: Pair, link: Link) -> float:
    """Return how far the best turn of the camera leaves the nearer matches, in tolerances."""
    first, second = scene.lens_of[list(pair)]
    if first == second and scene.priors.guessed[first]:
        family = Rotation.given(principal_point=scene.photos[pair[0]].middle)
    else:
        family = Rotation.given(*map(scene.camera, pair))
    tolerance = scene.photos[pair[0]].tolerance
    turn = fit(family, *sample_of(link), threshold=AMPLE_PARALLAX * tolerance, max_iterations=64)
    return float(np.quantile(turn.residuals, NEAR_QUANTILE, method="lower")) / tolerance
