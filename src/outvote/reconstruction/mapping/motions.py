"""The motion between two views that their link's own matches give, with a scene's lenses."""

import numpy as np

from outvote.fitting.fit import fit
from outvote.geometry import poses_of_homography
from outvote.models.poses.relative_pose import RelativePose
from outvote.reconstruction.mapping.scene import Scene
from outvote.viewgraph.graph import Link, Pair

# Matches that are used of each link. The error of its motion is then that of the lenses, and not of the noise.
SAMPLE = 300
# Samples at most. The matches are verified, so nearly all are right.
SAMPLES = 256


def sample_of(link: Link) -> tuple[np.ndarray, np.ndarray]:
    """Return where an even spread of the matches is in each photo."""
    return link.points(slice(None, None, link.strength // SAMPLE + 1))


def relative_pose(scene: Scene, pair: Pair, link: Link) -> RelativePose | None:
    """Return the motion that fits best. Its rotation holds even if the camera only turned."""
    family, threshold = RelativePose.given(*map(scene.camera, pair)), scene.photos[pair[0]].tolerance
    return fit(family, *sample_of(link), threshold=threshold, max_iterations=SAMPLES).model


def angles_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the angles between rotation matrices, in radians."""
    return np.arccos(np.clip((np.sum(first * second, axis=(-2, -1)) - 1) / 2, -1, 1))


def motions_of(scene: Scene, pair: Pair, link: Link) -> list[RelativePose]:
    """Return that motion or, for a plane, the two that it allows."""
    if not link.planar:
        return list(filter(None, [relative_pose(scene, pair, link)]))
    pinholes = [scene.camera(view).matrix for view in pair]
    poses = poses_of_homography(link.matrix, *pinholes, points=sample_of(link)[0])
    return [
        RelativePose(pose.rotation, pose.translation / np.linalg.norm(pose.translation))
        for pose in poses
        if pose.translation.any()
    ]
