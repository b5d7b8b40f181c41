"""Self-calibration: which views really share a focal length, and how well the images determine it."""

import numpy as np

from outvote.reconstruction.adjustment.bundle import Adjustment, LensPrior
from outvote.reconstruction.mapping.lenses import FIXED, GUESSED_FOCAL
from outvote.reconstruction.mapping.refinement import CONVERGED, adjust_globally
from outvote.reconstruction.mapping.scene import LEAST_NOISE, LOSS_SCALE, Scene

# Focal lengths whose logarithms differ by less are one. Focusing alone changes them by about this much.
LEAST_ZOOM = 0.025
# A view differs from its group only if its own focal length also lowers its residuals to this share. A significance
# test would not do: blur and a rolling shutter are significant too, and a focal length absorbs a tenth of them.
CLEARLY_OWN = 0.75
# The logarithm of that share, times the view's points, must be below minus this. Few points fit anything better.
LEAST_EVIDENCE = 15.0
# If more than this share of a group differ from its median, the group has no common lens.
MOST_ODD_SHARE = 0.25
# Then it is enough that the residuals fall to this share on average, since a common focal length spreads the error.
CLEARLY_ALL = 0.85
# Steps in which the focal lengths part. Each gains most of what is left, and the verdict needs no last digits.
ZOOM_STEPS = 8
# If no view has clearly gained after this many of them, none will.
FIRST_ZOOM_STEPS = 2
# A focal length misfits if freeing it lowers the noise to this share. One that is left open drifts at no gain.
CLEARLY_LOWER = 0.95
# Lenses whose uncertainty is computed, at most, since each costs a solve with all cameras.
MOST_LENSES_TESTED = 32


def regroup_lenses(scene: Scene) -> Scene:
    """Compare a focal length for each group with one for each view. Views that need their own get a lens."""
    views, priors = scene.views, scene.priors
    groups = priors.shared[views]
    if priors.known is not None or len(views) < 3 or len(set(groups.tolist())) == len(views):
        return scene
    freed, shared, noise = scene.copy(), scene.copy(), scene.noise()
    for view, focal in zip(views, scene.focals[views], strict=True):
        freed.separate(view, focal)
    freed.solve(*_focal_adjustment(freed, noise, views[1:]), FIRST_ZOOM_STEPS, CONVERGED)
    if (scene.lens_of[views] == groups).all() and np.all(_view_errors(freed) > CLEARLY_LOWER * _view_errors(scene)):
        return scene
    freed.solve(*_focal_adjustment(freed, noise, views[1:]), ZOOM_STEPS - FIRST_ZOOM_STEPS, CONVERGED)
    middles = {group: _median_view(freed, views[groups == group]) for group in set(groups.tolist())}
    if (scene.lens_of[views] != groups).any():
        for group, middle in middles.items():
            shared.lenses[group] = scene.lenses[scene.lens_of[middle]]
        shared.lens_of[views] = groups
        shared.solve(*_focal_adjustment(shared, noise, views[1:]), ZOOM_STEPS, CONVERGED)
    gains, counts = (
        _view_errors(freed) / _view_errors(shared),
        np.bincount(scene.table.view, scene.inlier, len(scene.placed)),
    )
    gains[np.log(gains) * counts[views] > -LEAST_EVIDENCE] = 1
    for group, middle in middles.items():
        members, gain = views[groups == group], gains[groups == group]
        differs = abs(np.log(freed.focals[members] / freed.focals[middle])) > LEAST_ZOOM
        odd = differs & (gain < CLEARLY_OWN)
        if odd.mean() <= MOST_ODD_SHARE and not (differs.mean() > MOST_ODD_SHARE and gain.mean() < CLEARLY_ALL):
            freed.lenses[group], freed.lens_of[members[~odd]] = freed.lenses[freed.lens_of[middle]], group
    if np.array_equal(freed.lens_of, scene.lens_of):
        return scene
    adjust_globally(freed)
    adjust_globally(freed)  # with the observations that the wrong lens had made outliers
    return freed


def _median_view(scene: Scene, views: np.ndarray) -> int:
    return int(views[np.argsort(scene.focals[views])[len(views) // 2]])


def _view_errors(scene: Scene) -> np.ndarray:
    """Return each placed view's geometric mean of the residuals of its inliers, with the least noise added."""
    _, unknowns, seen = scene.gather(np.flatnonzero(scene.inlier))
    logs = np.log(scene.residuals(unknowns, seen) + LEAST_NOISE)
    sums, counts = (np.bincount(seen.views, weights, len(scene.placed))[scene.placed] for weights in (logs, None))
    return np.exp(sums / np.maximum(counts, 1))


def focal_doubt(scene: Scene) -> float:
    """Return the standard deviation of the median view's focal length, as a share of it."""
    adjustment = scene.adjustment(scene.tracks, scene.views, "whole")[1]
    lenses = scene.lens_of[scene.views[:: len(scene.views) // MOST_LENSES_TESTED + 1]]
    return float(np.median(scene.noise() * np.sqrt(adjustment.focal_variances(lenses)) / scene.lenses[lenses, 0]))


def focal_misfit(scene: Scene) -> float:
    """Return the share by which a given focal length moves once it is free, if that lowers the residuals; else zero."""
    freed, noise = scene.copy(), scene.noise()
    freed.solve(*_focal_adjustment(freed, noise, scene.views), 20, CONVERGED / 10)
    change = float(np.abs(freed.focals / scene.focals - 1).max())
    return change if freed.noise() < CLEARLY_LOWER * noise else 0.0


def _focal_adjustment(scene: Scene, noise: float, views: np.ndarray) -> tuple[np.ndarray, Adjustment]:
    """Return the adjustment that moves only the focal length of each lens, whatever is known of it."""
    tracks, unknowns, seen = scene.gather(np.flatnonzero(scene.inlier))
    weight = np.full(scene.lenses.shape, noise / FIXED)
    weight[:, 0] = noise / (GUESSED_FOCAL * scene.lenses[:, 0])
    prior, free = LensPrior(scene.lenses, weight, scene.users() > 0), np.isin(np.arange(len(scene.placed)), views)
    return tracks, Adjustment(unknowns, seen, free, prior, LOSS_SCALE * noise, workers=scene.workers)
