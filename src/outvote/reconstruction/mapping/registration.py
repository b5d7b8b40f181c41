"""The pose of one more view: from the points that it sees or, where those are few, from its links."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.geometry import Camera
from outvote.models.poses.absolute_pose import AbsolutePose
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.lenses import FOCALS, as_camera
from outvote.reconstruction.mapping.scene import Scene

# Points that must agree with a view's pose: five times a minimal sample.
FEWEST_POINTS = 15
# The share of the points that it sees which must agree. A repeated facade gives a pose that fits only a few.
LEAST_SHARE = 0.2
# The threshold of resection, in tolerances. It is wider than an inlier's, since the points did not use this view.
THRESHOLD = 1.5
# Samples at most. They find a pose that fits the least share of the points, even with its focal length, 4 times in 5.
SAMPLES = 5000
# If a lens explains less than this share of the points, other focal lengths are tried.
AMPLE_SHARE = 0.8
# A view leaves its group's lens if another focal length explains this many times as many points.
CLEARLY_MORE = 1.3
# Focal lengths in diagonals, beyond which a fitted one is taken to come from a degenerate view.
PLAUSIBLE_FOCALS = 0.15, 15.0


class Registration(NamedTuple):
    """A view's pose and focal length, and how many points agree with them."""

    rotation: np.ndarray
    translation: np.ndarray
    focal: float
    support: int


def resect(photo: Photo, family: Any, pixels: np.ndarray, points: np.ndarray) -> Fit[Any] | None:
    """Return the pose of a photo that sees `points` at `pixels`, if enough of them agree on one."""
    found = fit(family, pixels, points, threshold=THRESHOLD * photo.tolerance, max_iterations=SAMPLES)
    return found if found and found.inliers.sum() >= max(FEWEST_POINTS, LEAST_SHARE * len(points)) else None


def register(scene: Scene, view: int) -> Registration | None:
    """Find a view's pose by P3P with its lens, or with a focal length of its own if that does clearly better."""
    photo, rows, lens = scene.photos[view], scene.table.of_view[view], scene.lenses[scene.lens_of[view]]
    rows = rows[scene.triangulated[scene.table.track[rows]]]
    pixels, points = scene.table.pixel[rows], scene.points[scene.table.track[rows]]

    def attempt(focal: float | None) -> Registration | None:
        camera: Camera | None = None if focal is None else as_camera(np.append(focal, lens[1:]))
        family = AbsolutePose.given(camera, principal_point=lens[2:4] if focal is None else None)
        if (found := resect(photo, family, pixels, points)) is None:
            return None
        model: Any = found.model
        focal = focal or model.focal_length
        plausible = camera or PLAUSIBLE_FOCALS[0] < focal / photo.diagonal < PLAUSIBLE_FOCALS[1]
        return Registration(model.rotation, model.translation, focal, int(found.inliers.sum())) if plausible else None

    usual, is_new = attempt(lens[0]), not scene.users()[scene.lens_of[view]]
    support = usual.support if usual else 0
    # EXIF records a zoom, so a lens that it names and that is in use needs no other focal length.
    guessed, few = scene.priors.guessed[scene.lens_of[view]], support < AMPLE_SHARE * len(rows)
    unsure = (guessed or few) if is_new else (guessed and few)
    if scene.priors.known is not None or not unsure:
        return usual
    others = [attempt(None)]
    if others[0] is None:  # a flat scene seen head-on, or a distant one, does not tell the focal length
        others = [attempt(focal * photo.diagonal) for focal in FOCALS]
    other = max(filter(None, others), key=lambda each: each.support, default=None)
    return other if other and other.support > support * (1 if is_new else CLEARLY_MORE) else usual


def enter(scene: Scene, view: int, registration: Registration) -> None:
    """Place a view, and give it the focal length that was found."""
    lens = scene.lens_of[view]
    if not scene.users()[lens]:
        scene.lenses[lens, 0] = registration.focal
    elif not math.isclose(registration.focal, scene.lenses[lens, 0]):
        scene.separate(view, registration.focal)
    scene.place(view, registration.rotation, registration.translation)
