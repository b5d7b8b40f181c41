"""Incremental mapping: place one view after another, and adjust as the model grows."""

from collections.abc import Iterator

import numpy as np

from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.geometry import Camera
from outvote.models.poses.absolute_pose import AbsolutePose
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.lenses import FOCALS, as_camera
from outvote.reconstruction.mapping.scene import Scene

FEWEST_POINTS = 15  # that must agree with a view's pose
LEAST_SHARE = 0.2  # of the points that it sees: a repeated facade gives a pose that fits only a few
GROWTH = 1.3  # the whole model is adjusted whenever it has grown by this factor
LOCAL_VIEWS = 5
POINTS_PER_VIEW = 300  # are enough to hold the cameras until the last adjustments
FINAL_LIMIT = 6.0  # median residuals
SETTLED = 1e-3  # of the cost: steps that gain less move only points with doubtful observations, and no camera


def resect(photo: Photo, camera: Camera, pixels: np.ndarray, points: np.ndarray) -> Fit[AbsolutePose] | None:
    """The pose of a photo that sees `points` at `pixels`, if enough of them agree on one."""
    found = fit(AbsolutePose.given(camera), pixels, points, threshold=1.5 * photo.tolerance, max_iterations=5000)
    return found if found and found.inliers.sum() >= max(FEWEST_POINTS, LEAST_SHARE * len(points)) else None


def grow(scene: Scene) -> Iterator[int]:
    """Yield each view once it is placed. The one that sees most points goes first."""
    seen, failed_with, adjusted_at = scene.seen, np.zeros(len(scene.placed)), scene.placed.sum()
    while True:
        visible = np.bincount(seen.view, scene.triangulated[seen.track], len(scene.placed))
        ready = ~scene.placed & (visible >= FEWEST_POINTS) & (visible > 1.2 * failed_with)
        if not ready.any():
            if adjusted_at == scene.placed.sum() or not failed_with[~scene.placed].any():
                return
            adjust_globally(scene)  # a better model gives those that failed another chance
            failed_with[:], adjusted_at = 0, scene.placed.sum()
            continue
        view = int(np.argmax(visible * ready))
        if not _place(scene, view):
            failed_with[view] = visible[view]
            continue
        scene.triangulate(scene.tracks_in(view))
        if scene.placed.sum() >= GROWTH * adjusted_at:
            adjust_globally(scene)
            adjusted_at = scene.placed.sum()
        else:
            _adjust_locally(scene, view)
        yield view


def adjust_globally(scene: Scene) -> None:
    """Adjust all cameras on the longest tracks, and bring the other points along."""
    _adjust_all(scene, _longest_tracks(scene, np.flatnonzero(scene.placed)), "rough", 25, SETTLED)


def refine_finally(scene: Scene) -> None:
    """The last adjustments: on all points, with the whole lens, and a limit that follows the noise."""
    _adjust_all(
        scene, _longest_tracks(scene, np.flatnonzero(scene.placed)), "thorough", 40, SETTLED / 10
    )  # the lens is slow
    for _ in range(2):
        if scene.inlier.any():
            scene.limit = float(np.clip(FINAL_LIMIT * np.median(scene.residuals()), 0.1, 1))
            scene.filter_observations(np.arange(scene.seen.count))
            _adjust_all(scene, np.flatnonzero(scene.triangulated), "thorough", 15, SETTLED)


def _adjust_all(scene: Scene, tracks: np.ndarray, lenses: str, iterations: int, least_gain: float) -> None:
    scene.adjust(tracks, scene.placed & (np.cumsum(scene.placed) > 1), lenses, iterations, least_gain)
    others = np.setdiff1d(np.flatnonzero(scene.triangulated), tracks, assume_unique=True)
    scene.triangulated[others] = scene.inlier[scene.seen.of_tracks(others)] = False
    scene.triangulate(np.arange(scene.seen.count))


def _adjust_locally(scene: Scene, view: int) -> None:
    rows = scene.seen.of_tracks(scene.tracks_in(view))
    shared = np.bincount(scene.seen.view[rows], scene.inlier[rows], len(scene.placed))
    views = np.argsort(-shared, kind="stable")[: min(LOCAL_VIEWS, np.count_nonzero(shared) - 2)]
    tracks = np.union1d(_longest_tracks(scene, views), scene.tracks_in(view))
    scene.adjust(tracks, np.isin(np.arange(len(shared)), views), None, 4, 1e-2)
    scene.triangulate(tracks)


def _longest_tracks(scene: Scene, views: np.ndarray) -> np.ndarray:
    seen = scene.seen
    lengths, chosen = np.bincount(seen.track, scene.inlier, seen.count), np.zeros(seen.count, bool)
    for view in views:
        tracks = seen.track[seen.of_view[view][scene.inlier[seen.of_view[view]]]]
        chosen[tracks[np.argsort(-lengths[tracks], kind="stable")[:POINTS_PER_VIEW]]] = True
    return np.flatnonzero(chosen)


def _place(scene: Scene, view: int) -> bool:
    """The first view with a lens of unknown focal length tries a ladder of them."""
    rows, lens = scene.seen.of_view[view], scene.priors.of[view]
    rows, options = rows[scene.triangulated[scene.seen.track[rows]]], [scene.lenses[lens].copy()]
    if scene.priors.guessed[lens] and lens not in scene.priors.of[scene.placed]:
        options += [np.append(focal * scene.photos[view].diagonal, options[0][1:]) for focal in FOCALS[::2]]
    pixels, points, most = scene.seen.pixel[rows], scene.points[scene.seen.track[rows]], 0
    for option in options:
        found = resect(scene.photos[view], as_camera(option), pixels, points)
        if found and found.model and found.inliers.sum() > most:
            scene.lenses[lens], most = option, found.inliers.sum()
            scene.place(view, found.model.rotation, found.model.translation)
    return most > 0
