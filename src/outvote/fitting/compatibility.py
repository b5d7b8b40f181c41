"""A rigid motion is sought again among compatible matches, if sampling has found few that agree.

Matches of 3D descriptors are a few percent right, with many near misses around those. So samples are seldom clean, the
noise seems wider than it is, and a wrong pose that lays wall on wall is beyond chance too.

Every fit imports this module, so what only the second search needs is imported where it is used.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outvote.consensus.estimator import Estimate, Estimator, Settings
from outvote.fitting.result import Fit
from outvote.fitting.verdict import as_fit
from outvote.numerics.probability import log_false_alarms

# With this share of inliers, sampling has not been misled,
ENOUGH_INLIERS = 0.5
# unless their threshold is this share of the data's extent,
WIDE_BAND = 0.25
# and they are fewer than this share.
NEARLY_ALL = 0.9
# Fewer matches than this are sampled thoroughly.
FEWEST_MATCHES = 300
# At most this many are compared in pairs,
MOST_COMPARED = 2048
# and this many support the poses.
MOST_COUNTED = 8192
# A descriptor places a point within about this share of the scan's radius: the spacing of a few thousand samples.
SPACING = 0.05
# A match supports a pose within this many spacings.
REACH = 2.0
# Inliers whose threshold is below this share of that reach are no near misses.
SHARP = 0.25
# This many poses are compared.
POSES = 12
# Each is polished in this many steps of IRLS,
POLISH_STEPS = 3
# with Tukey's weights, which end at this many spacings.
SOFT_REACH = 3.0
# A descriptor sees about this many spacings far.
PATCH = 5.0
# All matches are paired wrongly this many times, which shows what chance does.
MISPAIRINGS = 32
# Two differ if they put a typical point this many spacings apart.
DISTINCT = 6.0
# The best needs this many times the score of any that differs. Just below that, it is wrong about one time in four.
LEAD = 1.45


def needs_second_search(estimate: Estimate) -> bool:
    """Say whether a fit in space has found so little that compatible matches may show more."""
    if estimate.family.codimension != 3 or estimate.distinct < FEWEST_MATCHES:
        return False
    if estimate.curvature is None or estimate.inliers <= ENOUGH_INLIERS * len(estimate.residuals):
        return True
    # Mismatches too lie within a band that is about as wide as the scan, but it leaves many of them out.
    is_wide = estimate.threshold > WIDE_BAND * estimate.curvature.frame.scale[0]
    return is_wide and (estimate.status != "ok" or estimate.inliers < NEARLY_ALL * len(estimate.residuals))


def search_again(first: Estimate, arrays: Sequence[np.ndarray], settings: Settings) -> Fit[Any]:
    """Return the fit from the best clique, or the `first` if that is sharp or the same, or the clique is chance."""
    from outvote.fitting.clique_poses import propose
    from outvote.models.transforms.rigid import Rigid

    count = len(arrays[0])
    chosen = np.random.default_rng(settings.seed).choice(count, min(count, MOST_COUNTED), replace=False)
    rows = np.hstack([array[chosen] for array in arrays]).astype(float)
    rows = rows[np.isfinite(rows).all(axis=1)]
    table = np.ascontiguousarray((rows - (center := np.median(rows[:FEWEST_MATCHES], axis=0))).T)
    spacing = SPACING * min(np.median(np.linalg.norm(side[:, :MOST_COMPARED], axis=0)) for side in np.split(table, 2))
    threshold = REACH * spacing / np.sqrt(2)  # a residual moves both ends of a match
    if not spacing or (first.status == "ok" and first.threshold < SHARP * threshold):
        return as_fit(first)
    table = (table / spacing).clip(-1e15, 1e15).astype(np.float32)
    if not (poses := propose(table[:, :MOST_COMPARED].copy(), 1.0, POSES)):
        return as_fit(first)
    pose, lead = _best_and_lead(np.array(poses), table)
    if not _is_beyond_chance(pose, table):
        return as_fit(first)
    start = Rigid(pose[:, :3], pose[:, 3] * spacing + center[3:] - pose[:, :3] @ center[:3])
    if first.status == "ok" and lead >= LEAD:
        gaps = first.model(rows[:FEWEST_MATCHES, :3]) - start(rows[:FEWEST_MATCHES, :3])
        if np.median(np.linalg.norm(gaps, axis=1)) < spacing:
            return as_fit(first)
    with Estimator(first.family, arrays, None, replace(settings, threshold=threshold)) as estimator:
        estimator.load()
        second = estimator.refine(start, estimator.threshold / 2, estimator.threshold)
    second = second._replace(samples=first.samples, confidence=np.nan)
    if second.status == "ok" and lead < LEAD:
        return as_fit(second._replace(status="unverified"), "a different motion fits nearly as many")
    return as_fit(second)


def _is_beyond_chance(pose: np.ndarray, table: np.ndarray) -> bool:
    """Compare a pose's support with what it gets when the shuffled matches are paired wrongly on purpose."""
    moved, count, hits = pose[:, :3] @ table[:3] + pose[:, 3:], table.shape[1], 1
    for shift in range(1, MISPAIRINGS + 1):
        gaps = np.roll(moved, shift, axis=1) - table[3:]
        hits += int(np.count_nonzero(np.einsum("ij,ij->j", gaps, gaps) < REACH**2))
    support = int(np.count_nonzero(_squared_gaps(pose, table) < REACH**2))
    return log_false_alarms(support, count, hits / (MISPAIRINGS * count), 3, 1) < 0


def _best_and_lead(poses: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, float]:
    """Polish the poses, and return the best with its score over that of the best other."""
    from outvote.geometry.procrustes import procrustes
    from outvote.spatial.voxels import voxel_labels

    probes, table = table[:3, :FEWEST_MATCHES], table.astype(float)
    _, partners, sharing = np.unique(np.array([1, np.e, np.pi]) @ table[3:], return_inverse=True, return_counts=True)
    near = (_squared_gaps(poses, table) < (2 * SOFT_REACH) ** 2).any(axis=0)
    table, votes = table[:, near], 1 / np.sqrt(sharing[partners[near]])

    def weigh(poses: np.ndarray) -> np.ndarray:
        return votes * np.maximum(1 - _squared_gaps(poses, table) / SOFT_REACH**2, 0) ** 2

    for _ in range(POLISH_STEPS):
        poses = procrustes(table[:3].T, table[3:].T, weigh(poses) + 1e-12)
    # Neighbours have alike descriptors, so they are right or wrong together. A patch counts as the root of its votes.
    patches = voxel_labels(table[:3].T, PATCH)
    scores = np.array([np.sqrt(np.bincount(patches, weights)).sum() for weights in weigh(poses)])
    best, moved = scores.argmax(), poses[..., :3] @ probes + poses[..., 3:]
    differs = np.median(np.linalg.norm(moved - moved[best], axis=1), axis=1) > DISTINCT
    return poses[best], scores[best] / scores[differs].max(initial=1)


def _squared_gaps(poses: np.ndarray, table: np.ndarray) -> np.ndarray:
    gaps = poses[..., :3] @ table[:3] + poses[..., 3:] - table[3:]
    return np.einsum("...ij,...ij->...j", gaps, gaps)
