"""The geometric verification of a COLMAP database, in place of `pycolmap.verify_matches`."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from outvote.fitting.fit import fit
from outvote.fitting.parallel import map_in_order
from outvote.fitting.result import Fit
from outvote.fitting.selection import select
from outvote.io.colmap_database import Configuration, Geometry, Pair, View, transaction
from outvote.io.files import PathLike
from outvote.io.terminal import progress
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography

# The mapper judges each match again, in more views and with the lens's distortion, but cannot get one back.
SLACK, MAPPER_REACH = 3.0, 4.0  # thresholds; pixels

# These follow COLMAP's default options, since its mappers count on what its verdicts mean.
CALIBRATED_SHARE = 0.95  # of the inliers without cameras, which the cameras must keep to be believed
BORDER, BORDER_SHARE, WATERMARK_SHIFT = 0.1, 0.7, 4.0  # of the diagonal; of the inliers; pixels


@dataclass(frozen=True)
class Verification:
    """How many pairs of images got each verdict, and how many were `skipped` because they had one already."""

    calibrated: int
    uncalibrated: int
    planar: int
    rejected: int
    skipped: int
    matches: int
    inliers: int

    def __bool__(self) -> bool:
        return bool(self.inliers or self.skipped)


def verify(
    database: PathLike,
    *,
    redo: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    seed: int = 0,
) -> Verification:
    """Write the geometry and inliers of each matched pair into the database: of all pairs, or on failure of none.

    Pairs that are verified already keep their geometry, unless `redo`. The other options are those of `fit_batch`.
    """
    counts, matches, inliers = dict.fromkeys(Configuration, 0), 0, 0
    with transaction(database) as store:
        matched, done = store.matched(), set() if redo else store.verified()
        ids = [id for id in matched if id not in done]
        results = map_in_order(partial(_verify_pair, seed=seed), map(store.read, ids), workers, executor)
        for geometry, count in progress(results, "Verifying", len(ids)):
            store.write(geometry)
            counts[geometry.configuration] += 1
            matches += count
            inliers += len(geometry.inliers) * (geometry.configuration != Configuration.WATERMARK)
    return Verification(
        calibrated=counts[Configuration.CALIBRATED],
        uncalibrated=counts[Configuration.UNCALIBRATED],
        planar=counts[Configuration.PLANAR_OR_PANORAMIC],
        rejected=counts[Configuration.DEGENERATE] + counts[Configuration.WATERMARK],
        skipped=len(matched) - len(ids),
        matches=matches,
        inliers=inliers,
    )


def _verify_pair(pair: Pair, seed: int) -> tuple[Geometry, int]:
    best = select([Fundamental, Homography], pair.first.points, pair.second.points, seed=seed).best
    geometry = _without_cameras(pair, best)
    if pair.first.camera and pair.second.camera and geometry.configuration != Configuration.WATERMARK:
        geometry = _with_cameras(pair, geometry, best, seed)
    return geometry, len(pair.matches)


def _without_cameras(pair: Pair, best: Fit[Any]) -> Geometry:
    if not best or best.model is None:
        return Geometry(pair.id, Configuration.DEGENERATE, pair.matches[:0])
    inliers, matrix = pair.matches.compress(best.residuals <= _reach(best), axis=0), best.model.matrix
    if isinstance(best.model, Fundamental):
        return Geometry(pair.id, Configuration.UNCALIBRATED, inliers, fundamental=matrix)
    kind = Configuration.WATERMARK if _is_watermark(pair, best.inliers) else Configuration.PLANAR_OR_PANORAMIC
    return Geometry(pair.id, kind, inliers, homography=matrix)


def _with_cameras(pair: Pair, without: Geometry, best: Fit[Any], seed: int) -> Geometry:
    """The cameras are only a prior, often from EXIF. Wrong ones would pass for more noise, so the reach stays."""
    family = RelativePose.given(pair.first.camera, pair.second.camera)
    pose = fit(family, pair.first.points - 0.5, pair.second.points - 0.5, seed=seed)
    inliers = pair.matches.compress(pose.residuals <= _reach(best or pose), axis=0)
    planar = without.configuration == Configuration.PLANAR_OR_PANORAMIC
    # Behind a wide lens, a homography fits only a part of a plane or of a rotation.
    needed = len(without.inliers) * (1 / CALIBRATED_SHARE if planar else CALIBRATED_SHARE)
    if pose.status not in ("ok", "degenerate") or pose.model is None or len(inliers) < needed:
        return without
    return Geometry(pair.id, Configuration.CALIBRATED, inliers, without.fundamental, pose.model.essential)


def _reach(result: Fit[Any]) -> float:
    return max(result.threshold, min(SLACK * result.threshold, MAPPER_REACH))


def _is_watermark(pair: Pair, inliers: np.ndarray) -> bool:
    """A time stamp or a logo lies near the border of both images, and is merely shifted."""

    def near_border(view: View) -> np.ndarray:
        points = view.points[inliers]
        return np.minimum(points, view.size - points).min(axis=1) < BORDER * np.hypot(*view.size)

    shifts = (pair.second.points - pair.first.points)[inliers]
    shifted = np.hypot(*(shifts - np.median(shifts, axis=0)).T) < WATERMARK_SHIFT
    return bool(np.mean(shifted & near_border(pair.first) & near_border(pair.second)) >= BORDER_SHARE)
