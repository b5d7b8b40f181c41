"""Two scans are registered from any starting pose, and the result is judged."""

import math
from typing import Any

import numpy as np

from outvote.consensus.estimator import Status
from outvote.fitting.clique_poses import propose
from outvote.models.transforms.rigid import Rigid
from outvote.registration.descriptors import match_scans
from outvote.registration.evidence import Evidence, weigh
from outvote.registration.icp import align
from outvote.registration.refinement import refine
from outvote.registration.result import Registration, refusal
from outvote.registration.scale import scale_between
from outvote.registration.scans import Cloud, Scan

# This many poses are refined on the surfaces,
CANDIDATES = 10
# each with this many samples,
ROUGH_SAMPLES = 250
# in steps with this reach and this scale of the loss, in voxels.
ROUGH_STEPS = (2.5, 1.0), (2.0, 0.6), (1.5, 0.35), (1.5, 0.2)
# This many of them are then weighed with care,
FINALISTS = 3
# on this many samples.
FINAL_SAMPLES = 1000

# A pose of this strength is accepted, which scans of different rooms reach about once in a hundred times,
CONVINCING = 0.01
# unless this share of its overlap contradicts it, as the furniture does in two rooms of one plan.
MOST_CONFLICT = 0.2
# Most scans of different rooms stay below this strength, where no pose is given.
PLAUSIBLE = 0.003
# The scans can slide if less than this share of their overlap resists, as if all of it leaned by 3°.
SLIDING = 0.003
# That is the reason to give if this share of the smaller scan overlaps,
LARGE_OVERLAP = 0.5
# and at most this share of the overlap contradicts.
LITTLE_CONFLICT = 0.1
# A second pose fits as well if it has this share of the best one's strength,
RIVAL = 0.5
# and moves the samples by this many voxels more.
DISTINCT = 4.0


def register_scans(clouds: tuple[Cloud, Cloud], source: Scan, target: Scan, voxel: float) -> Registration[Any]:
    """Return the motion between two clouds, given their samples."""
    matches, rows = match_scans(source, target, voxel), len(clouds[0].given)
    candidates = _candidates(source, target, matches, voxel)
    status, best, twin = _judge(candidates, source, voxel)
    if best is None:
        reason = "No rigid motion: the scans have no more in common than scans of different places do."
        return refusal(reason, rows, matches.shape[1])
    factor = scale_between(source, target, best.pose, voxel) if status == "ok" else 1.0
    fine = refine(clouds, source, target, best.pose, voxel)
    inliers = np.flatnonzero(fine.residuals <= fine.threshold)
    return Registration(
        status if factor == 1 else "unverified",
        _explain(status, twin is not None, factor, f"{len(inliers):,} of {rows:,} points"),
        _as_model(fine.pose, clouds),
        fine.residuals,
        fine.threshold,
        fine.sigma,
        matches.shape[1],
        np.nan,
        _uncertainty=fine.covariance,
        twin=twin and _as_model(twin.pose, clouds),
        pairs=np.column_stack([inliers, fine.partners[inliers]]),
    )


def _candidates(source: Scan, target: Scan, matches: np.ndarray, voxel: float) -> list[Evidence]:
    """Return refined poses, the strongest first."""
    fewest = min(len(source.points), len(target.points))
    stride, surface = fewest // ROUGH_SAMPLES + 1, target.surface
    points, normals = source.points[::stride].copy(), source.normals[::stride].copy()
    steps, found = [(reach * voxel, scale * voxel) for reach, scale in ROUGH_STEPS], list[Evidence]()
    for pose in propose(matches, voxel, CANDIDATES):
        pose = align(points, normals, surface, pose, steps)[0]
        if all(_distance(pose, other.pose, points) > voxel for other in found):
            found.append(weigh(source, target, matches, pose, voxel, stride))
    found.sort(key=lambda each: -each.strength)
    found[:FINALISTS] = [
        weigh(source, target, matches, each.pose, voxel, fewest // FINAL_SAMPLES + 1) for each in found[:FINALISTS]
    ]
    return sorted(found[:FINALISTS], key=lambda each: -each.strength) + found[FINALISTS:]


def _judge(candidates: list[Evidence], source: Scan, voxel: float) -> tuple[Status, Evidence | None, Evidence | None]:
    """Return the verdict, the pose to give, and its twin."""
    held = [each for each in candidates if each.hold > SLIDING * each.overlap]
    if held and held[0].strength > CONVINCING and held[0].conflict < MOST_CONFLICT * held[0].overlap:
        for other in held[1:]:
            is_distinct = _distance(held[0].pose, other.pose, source.points) > DISTINCT * voxel
            if is_distinct and other.strength > RIVAL * held[0].strength:
                return "degenerate", held[0], other
        return "ok", held[0], None
    for each in sorted(candidates, key=lambda each: -each.overlap):
        is_clean = each.overlap > LARGE_OVERLAP and each.conflict < LITTLE_CONFLICT * each.overlap
        if is_clean and each.hold <= SLIDING * each.overlap:
            return "degenerate", each, None
    return ("unverified", held[0], None) if held and held[0].strength > PLAUSIBLE else ("no_model", None, None)


def _distance(pose: np.ndarray, other: np.ndarray, points: np.ndarray) -> float:
    """Return how far apart two poses put the points, as a root mean square."""
    gaps = (points @ (difference := pose - other)[:, :3].T + difference[:, 3]).ravel()
    return math.sqrt(gaps @ gaps / len(points))


def _as_model(pose: np.ndarray, clouds: tuple[Cloud, Cloud]) -> Rigid:
    return Rigid(pose[:, :3], pose[:, 3] + clouds[1].center - pose[:, :3] @ clouds[0].center)


def _explain(status: Status, has_twin: bool, factor: float, support: str) -> str:
    if factor != 1:
        return f"The scans differ in scale: they fit better if the source is multiplied by about {factor:.3f}."
    if status == "ok":
        return f"The rigid motion lays {support} on the target, whose surfaces hold it in every direction."
    if has_twin:
        return f"Two rigid motions fit about equally well, the better one {support}: the scene repeats itself."
    if status == "degenerate":
        return f"The rigid motion is not determined: it lays {support} on the target, but they can slide along it."
    return f"The rigid motion lays {support} on the target, which scans of different places may do as well."
