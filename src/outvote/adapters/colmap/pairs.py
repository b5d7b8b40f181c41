"""The two-view geometry of one pair, in the terms that COLMAP's calibrator and mappers read."""

from typing import Any

import numpy as np

from outvote.adapters.colmap.lenses import EQUIRECTANGULAR, WIDE, Calibrated, calibrated
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.fitting.selection import select
from outvote.io.colmap_database import Configuration, Geometry, Pair, View
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography

# In thresholds. The mapper judges each match again, in more views and with distortion, but cannot get one back.
SLACK = 3.0
# Pixels. The mapper drops a match with a larger error.
MAPPER_THRESHOLD = 4.0

# These four are COLMAP's defaults, since its mappers count on what its verdicts mean.
CALIBRATED_SHARE = 0.95  # of the inliers without cameras, which the cameras must keep to be believed
BORDER = 0.1  # of the diagonal
BORDER_SHARE = 0.7  # of the inliers
WATERMARK_SHIFT = 4.0  # pixels

# In thresholds. A transfer error has two dimensions, and the noise of both images.
TRANSFER_BAND = 2.0
# The cosine of 70°. Beyond it, a pinhole magnifies noise more than eightfold.
WIDEST_PINHOLE = 0.34
# Factors on a guessed focal length. COLMAP guesses 1.2 widths, and a fisheye of 220° has a quarter of a width.
ZOOMS = np.geomspace(0.15, 3, 10)
# Each halves the ratio between the factors that are tried, from 1.4 to 1.005.
ZOOM_HALVINGS = 6

Views = tuple[Calibrated, Calibrated]


def verify_pair(pair: Pair, seed: int) -> Geometry:
    """Choose the configuration, and fit its matrices."""
    best = select([Fundamental, Homography], pair.first.points, pair.second.points, seed=seed).best
    plain = _without_cameras(pair, best)
    if plain.configuration == Configuration.WATERMARK:
        return plain
    if _is_known(pair.first) and _is_known(pair.second) and (found := _with_cameras(pair, plain, best, 1.0, seed)):
        return found
    if not {pair.first.model, pair.second.model} & WIDE:
        return plain
    # COLMAP would read a wrong pose from a matrix between such pixels.
    return _with_cameras(pair, plain, best, _best_zoom(pair, seed), seed) or _rejected(pair)


def _is_known(view: View) -> bool:
    return view.has_prior or view.model == EQUIRECTANGULAR


def _rejected(pair: Pair) -> Geometry:
    return Geometry(pair.id, Configuration.DEGENERATE, pair.matches[:0])


def _without_cameras(pair: Pair, best: Fit[Any]) -> Geometry:
    if not best or best.model is None:
        return _rejected(pair)
    inliers, matrix = pair.matches.compress(best.residuals <= _kept_within(best), axis=0), best.model.matrix
    if isinstance(best.model, Fundamental):
        return Geometry(pair.id, Configuration.UNCALIBRATED, inliers, fundamental=matrix)
    kind = Configuration.WATERMARK if _is_watermark(pair, best.inliers) else Configuration.PLANAR_OR_PANORAMIC
    return Geometry(pair.id, kind, inliers, homography=matrix)


def _views(pair: Pair, zoom: float) -> Views | None:
    """The factor applies to the focal lengths that are guesses, or to both if neither is."""
    doubt_both = _is_known(pair.first) == _is_known(pair.second)
    first, second = (calibrated(v, zoom if doubt_both or not _is_known(v) else 1.0) for v in (pair.first, pair.second))
    return first and second and (first, second)


def _fit_pose(views: Views, **options: Any) -> Fit[Any]:
    return fit(RelativePose.given(views[0].camera, views[1].camera), views[0].points, views[1].points, **options)


def _with_cameras(pair: Pair, plain: Geometry, best: Fit[Any], zoom: float, seed: int) -> Geometry | None:
    """The cameras are only a prior, often from EXIF. Wrong ones would pass for more noise, so the band stays."""
    if (views := _views(pair, zoom)) is None:
        return None
    pose = _fit_pose(views, seed=seed)
    if pose.status not in ("ok", "degenerate") or pose.model is None:
        return None
    turn, are_pinholes = pose.simpler, views[0].camera.is_pinhole and views[1].camera.is_pinhole
    inliers = pair.matches.compress((turn or pose).residuals <= _kept_within(best or turn or pose), axis=0)
    if len(inliers) < CALIBRATED_SHARE * len(plain.inliers):
        return None
    to_rays = np.linalg.inv([view.matrix for view in views])
    if turn and turn.model is not None:
        homography = turn.model.rotation
    elif are_pinholes and plain.homography is not None and _explains(best.residuals[pose.inliers], pose):
        return plain
    else:
        homography = None if are_pinholes else _homography_of_rays(views, pose, seed)
    if homography is not None:
        homography = views[1].matrix @ homography @ to_rays[0]
        return Geometry(pair.id, Configuration.PLANAR_OR_PANORAMIC, inliers, homography=homography)
    # The calibrator checks the prior against F, so F is best measured without it, where the lenses allow that.
    measured = plain.fundamental if are_pinholes else None
    fundamental = to_rays[1].T @ pose.model.essential @ to_rays[0] if measured is None else measured
    return Geometry(pair.id, Configuration.CALIBRATED, inliers, fundamental, pose.model.essential)


def _homography_of_rays(views: Views, pose: Fit[Any], seed: int) -> np.ndarray | None:
    """Find the homography that explains a pose's inliers, if one does, through pinholes that face them."""
    rays = [view.camera.rays(view.points[pose.inliers]) for view in views]
    frames = [_facing(each.mean(axis=0)) for each in rays]
    turned = [each @ frame.T for each, frame in zip(rays, frames, strict=True)]
    seen = np.minimum(turned[0][:, 2], turned[1][:, 2]) > WIDEST_PINHOLE
    plane = fit(Homography, *(each[seen, :2] / each[seen, 2:] for each in turned), seed=seed)
    if not plane or plane.model is None:
        return None
    homography = frames[1].T @ plane.model.matrix @ frames[0]
    homography *= np.sign(np.sum(rays[1] @ homography * rays[0]))
    errors = np.hypot(*(views[1].camera.project(rays[0] @ homography.T) - views[1].points[pose.inliers]).T)
    return homography if _explains(errors, pose) else None


def _explains(errors: np.ndarray, pose: Fit[Any]) -> bool:
    """Tell whether a homography with these errors on a pose's inliers fits them as well as the pose does."""
    return bool(np.mean(errors <= TRANSFER_BAND * pose.threshold) >= CALIBRATED_SHARE)


def _facing(direction: np.ndarray) -> np.ndarray:
    """Give orthonormal axes as rows, the last of them along `direction`."""
    axes = np.linalg.svd(direction[None])[2][::-1]
    return axes if axes[2] @ direction > 0 else -axes


def _best_zoom(pair: Pair, seed: int) -> float:
    """Find the factor on the focal lengths under which a pose has the lowest MSAC cost."""
    costs: dict[float, float] = {}
    zooms, ratio = ZOOMS.tolist(), ZOOMS[1] / ZOOMS[0]
    for _ in range(ZOOM_HALVINGS + 1):
        for zoom in zooms:
            views = _views(pair, zoom)
            residuals = _fit_pose(views, threshold=MAPPER_THRESHOLD, seed=seed).residuals if views else np.inf
            costs[zoom] = float(np.mean(np.minimum(residuals, MAPPER_THRESHOLD) ** 2))
        best, ratio = min(costs, key=costs.__getitem__), ratio**0.5
        if costs[best] >= MAPPER_THRESHOLD**2:
            break
        zooms = [best / ratio, best * ratio]
    return best


def _kept_within(result: Fit[Any]) -> float:
    return max(result.threshold, min(SLACK * result.threshold, MAPPER_THRESHOLD))


def _is_watermark(pair: Pair, inliers: np.ndarray) -> bool:
    """A time stamp or a logo lies near the border of both images, and is merely shifted."""

    def near_border(view: View) -> np.ndarray:
        points = view.points[inliers]
        return np.minimum(points, view.size - points).min(axis=1) < BORDER * np.hypot(*view.size)

    shifts = (pair.second.points - pair.first.points)[inliers]
    shifted = np.hypot(*(shifts - np.median(shifts, axis=0)).T) < WATERMARK_SHIFT
    return bool(np.mean(shifted & near_border(pair.first) & near_border(pair.second)) >= BORDER_SHARE)
