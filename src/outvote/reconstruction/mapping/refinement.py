"""When and how far a growing model is adjusted."""

import numpy as np

from outvote.reconstruction.adjustment.bundle import PositionPrior
from outvote.reconstruction.mapping.scene import LOSS_SCALE, FreeLenses, Scene

# Views that a local adjustment moves for each new one.
LOCAL_VIEWS = 5
# The share of the cost below which a step moves only points with doubtful observations, and no camera.
CONVERGED = 1e-3
# The limits, in tolerances, under which a rough model takes in its observations.
LIMITS = 16.0, 4.0, 1.0
# A view that agrees with less than this share of the points that it sees may lie at a seam, where about half do.
LEAST_AGREEING = 0.7
# The largest residual of an inlier in the finished model, in median residuals: seven sigmas, for SIFT's long tails.
FINAL_LIMIT = 6.0
# The scale of Cauchy's loss there, in median residuals. That is the likelihood of Student's t with three freedoms.
FINAL_LOSS_SCALE = 1.3
# Reweighting overrates the curvature of so narrow a loss by about this factor, so its steps are longer.
FINAL_STEP = 1.4
# The last rounds end at these gains. Among many views, one that is still on its way gains only a small share.
FINAL_GAINS = CONVERGED, CONVERGED, CONVERGED / 10


def adjust_globally(
    scene: Scene,
    lenses: FreeLenses = "all",
    most_steps: int = 25,
    least_gain: float = CONVERGED,
    positions: PositionPrior | None = None,
) -> None:
    """Adjust all cameras and points, and retry tracks that disagreed. One view or `positions` hold the frame."""
    tracks, views = scene.tracks, scene.views if positions else scene.views[1:]
    scene.solve(*scene.adjustment(tracks, views, lenses, positions), most_steps, least_gain)
    scene.triangulate(tracks)


def adjust_gradually(scene: Scene) -> None:
    """Triangulate and adjust anew under shrinking limits, for cameras that are too far off for the usual one."""
    for scene.limit in LIMITS:
        scene.forget(scene.tracks)
        scene.triangulate(scene.tracks)
        adjust_globally(scene)


def with_loops_closed(scene: Scene) -> Scene:
    """Where a loop's ends miss each other, each rejects the other's points. Wider limits let those pull it shut."""
    agreeing = np.bincount(scene.table.view, scene.inlier, len(scene.placed))
    if np.all((agreeing >= LEAST_AGREEING * scene.visible)[scene.placed]):
        return scene
    adjust_gradually(closed := scene.copy())
    return max(scene, closed, key=Scene.score)


def adjust_locally(scene: Scene, new: list[int]) -> None:
    """Adjust the new views, and those that share most points with each. Two of those at least hold the frame."""
    moved = set(new)
    for view in new:
        rows = scene.table.of_tracks(scene.table.tracks_in([view]))
        shared = np.bincount(scene.table.view[rows], scene.inlier[rows])
        moved.update(
            np.argsort(-shared, kind="stable")[: np.clip(np.count_nonzero(shared) - 2, 0, LOCAL_VIEWS)].tolist()
        )
    tracks = scene.table.tracks_in(views := np.array(sorted(moved)))
    scene.solve(*scene.adjustment(tracks, views, "single"), 4, 10 * CONVERGED)
    scene.triangulate(tracks)


def refine_finally(scene: Scene, positions: PositionPrior | None = None) -> None:
    """Adjust with the whole lens, and with a limit that follows the noise."""
    tracks, views = scene.tracks, scene.views if positions else scene.views[1:]
    for least_gain in FINAL_GAINS:
        scene.limit = float(np.clip(FINAL_LIMIT * scene.noise(), 0.1, 1))
        scene.filter_observations(tracks)
        triangulated, adjustment = scene.adjustment(tracks, views, "whole", positions)
        adjustment.loss_scale *= FINAL_LOSS_SCALE / LOSS_SCALE
        adjustment.step_length = FINAL_STEP
        scene.solve(triangulated, adjustment, 15, least_gain)
        scene.triangulate(tracks)
