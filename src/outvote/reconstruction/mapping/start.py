"""The first two views, which must show depth."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.fitting.fit import fit
from outvote.geometry import poses_of_homography
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.poses.rotation import Rotation
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.growth import adjust_globally, grow
from outvote.reconstruction.mapping.lenses import Lenses, as_camera
from outvote.reconstruction.mapping.scene import Scene, TrackTable
from outvote.viewgraph.graph import Link, Links, Pair

LEAST_PARALLAX, AMPLE_PARALLAX = 1.5, 10.0  # in tolerances
FLAT_PENALTY = 0.1  # a plane allows two motions, and says less about the lens
SAMPLE = 300  # matches
TRIAL_VIEWS = 2  # more than the pair: they settle the focal length, and which of a plane's motions is true
FEWEST_POINTS = 30
LEAST_MEDIAN_ANGLE = 2.0  # degrees


def starting_pairs(photos: Sequence[Photo], links: Links, lenses: Lenses) -> list[Pair]:
    """The pairs that no turn of the camera explains. First come those for which GRIC chose F, with many matches."""
    scores = {}
    for pair, link in links.items():
        parallax = _parallax(photos, pair, link, lenses)
        if parallax >= LEAST_PARALLAX:
            scores[pair] = link.strength * min(parallax, AMPLE_PARALLAX) * (FLAT_PENALTY if link.planar else 1)
    return sorted(scores, key=lambda pair: -scores[pair])


def start(photos: Sequence[Photo], seen: TrackTable, lenses: Lenses, pair: Pair, link: Link) -> Scene | None:
    """A model of the pair and of a few more views, unless its depth proves to be an illusion."""
    scenes = []
    trials = [(priors, motion) for priors in lenses.alternatives() for motion in _motions(photos, pair, link, priors)]
    for priors, motion in trials:
        scene = Scene(photos, seen, priors)
        scene.place(pair[0], np.eye(3), np.zeros(3))
        scene.place(pair[1], motion.rotation, motion.translation / np.linalg.norm(motion.translation))
        scene.triangulate(scene.tracks_in(pair[0]))
        adjust_globally(scene)
        list(itertools.islice(grow(scene), TRIAL_VIEWS))
        if has_depth(scene) and (scene.placed.sum() > 2 or not link.planar):  # two views of a plane are ambiguous
            scenes.append(scene)
    noise = min((np.median(scene.residuals()) for scene in scenes), default=0) + 1e-9
    return max(scenes, key=lambda scene: np.sum(1 / (1 + (scene.residuals() / noise) ** 2)), default=None)


def has_depth(scene: Scene) -> bool:
    """Whether enough points are seen from clearly different directions."""
    return bool(scene.triangulated.sum() >= FEWEST_POINTS and np.median(scene.angles()) >= LEAST_MEDIAN_ANGLE)


def _parallax(photos: Sequence[Photo], pair: Pair, link: Link, lenses: Lenses) -> float:
    """How far the best turn of the camera leaves the median match, in tolerances."""
    first, second = lenses.of[list(pair)]
    if first == second and lenses.guessed[first]:
        family = Rotation.given(principal_point=photos[pair[0]].middle)
    else:
        family = Rotation.given(as_camera(lenses.start[first]), as_camera(lenses.start[second]))
    tolerance, sample = photos[pair[0]].tolerance, slice(None, None, link.strength // SAMPLE + 1)
    turn = fit(family, *link.points(sample), threshold=AMPLE_PARALLAX * tolerance, max_iterations=64)
    return float(np.median(turn.residuals)) / tolerance


def _motions(photos: Sequence[Photo], pair: Pair, link: Link, lenses: Lenses) -> list[Any]:
    cameras, (x1, x2) = ([as_camera(lenses.start[lenses.of[view]]) for view in pair], link.points())
    if link.planar:
        return [pose for pose in poses_of_homography(link.matrix, *cameras, points=x1) if pose.translation.any()]
    motion = fit(RelativePose.given(*cameras), x1, x2, threshold=photos[pair[0]].tolerance / 2)
    return [motion.model] if motion else []
