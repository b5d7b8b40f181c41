"""When and how far a growing model is adjusted."""

import numpy as np

from outvote.reconstruction.adjustment.bundle import PositionPrior
from outvote.reconstruction.mapping.scene import FreeLenses, Scene

# Views that a local adjustment moves for each new one.
LOCAL_VIEWS = 5
# The share of the cost below which a step moves only points with doubtful observations, and no camera.
CONVERGED = 1e-3
# The largest residual of an inlier in the finished model, in median residuals: seven sigmas, for SIFT's long tails.
FINAL_LIMIT = 6.0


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
    for _ in range(2):
        scene.limit = float(np.clip(FINAL_LIMIT * scene.noise(), 0.1, 1))
        scene.filter_observations(scene.tracks)
        adjust_globally(scene, "whole", 15, CONVERGED, positions)
