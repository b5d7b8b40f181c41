"""Control points correct a model's shape, along the bends that its images resist least, such as a flight's dome."""

import numpy as np

from outvote.reconstruction.adjustment.bundle import PositionPrior
from outvote.reconstruction.adjustment.schur import Observations
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.world.collocation import Collocation
from outvote.reconstruction.world.control import Placement, place_control
from outvote.reconstruction.world.control_file import Control

# Fewer points cannot tell a bend from a blunder.
FEWEST_POINTS = 5
# The standard deviation of a mark, in pixels.
MARK_DEVIATION = 0.5
# The first step makes nearly all of the bend, and the others mend what it left by being linear.
STEPS = 3


def unbend(scene: Scene, control: Control) -> str:
    """Move cameras and points by the error that the control points make likely. Say so, as a sentence after a space."""
    remark, nothing = "", np.zeros(0, int)
    for _ in range(STEPS):
        try:
            found = place_control([scene.as_view(view, nothing, nothing) for view in scene.views], control)
        except ValueError:  # `georeferenced` gives the reason
            break
        if len(found.places) < FEWEST_POINTS or (error := _step(scene, found)) is None:
            break
        remark = f" The control points correct its shape. Each, if left out, is missed by {error:.3g} m (RMS)."
    return remark


def _step(scene: Scene, found: Placement) -> float | None:
    """Take a Gauss-Newton step on images and points together. Return how well the others predict each point."""
    from scipy.linalg import block_diag

    # One view holds the frame but for its scale, and a prior as wide as the scene holds that.
    loose = PositionPrior(scene.centers, np.full((len(scene.placed), 3), 1 / np.ptp(found.places, axis=0).max()))
    tracks, adjustment = scene.adjustment(scene.tracks, scene.views[1:], "whole", loose)
    by_steps, with_steps, own, free_step = adjustment.responses(_marks(scene, found), found.places)
    similarity, with_steps = found.alignment.similarity, with_steps * scene.noise() ** 2
    to_world = np.kron(np.eye(len(found.places)), similarity.scale * similarity.rotation)
    covariances = (to_world @ each @ to_world.T for each in (by_steps @ with_steps, block_diag(*own)))
    residuals = found.world - similarity(found.places + (by_steps @ free_step).reshape(-1, 3))
    problem = Collocation(similarity(found.places), residuals, *covariances)
    if (used := problem.without_blunders(found.alignment.used, FEWEST_POINTS)).sum() < FEWEST_POINTS:
        return None
    weights, misses, _ = problem.posterior(used)
    steps = free_step + with_steps @ (weights.ravel() @ to_world)
    scene.poses, scene.lenses, scene.points[tracks] = adjustment.moved(adjustment.start, steps)
    return float(np.sqrt(np.sum(misses**2) / used.sum()))


def _marks(scene: Scene, found: Placement) -> Observations:
    """Their pixels are left at zero, since only their derivatives are needed."""
    numbers = {photo.name: view for view, photo in enumerate(scene.photos)}
    views = np.array([numbers[name] for names in found.seeing.values() for name in names])
    starts, precisions = np.cumsum([0, *map(len, found.seeing.values())]), np.full(len(views), 1 / MARK_DEVIATION)
    return Observations(starts, views, scene.lens_of[views], np.zeros((len(views), 2)), precisions)
