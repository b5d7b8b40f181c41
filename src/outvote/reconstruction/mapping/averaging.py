"""A global start: rotation averaging, then all positions at once (after Pan et al. 2024).

It spreads the error of a loop over all its links, where incremental mapping leaves it all at the seam.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from outvote.geometry.procrustes import nearest_rotation
from outvote.reconstruction.mapping.motions import angles_between, relative_pose
from outvote.reconstruction.mapping.refinement import adjust_gradually
from outvote.reconstruction.mapping.scene import Scene
from outvote.spatial.components import connected_components
from outvote.spatial.graphs import strongest_tree
from outvote.viewgraph.graph import Links, ViewGraph

# The scales of Geman and McClure's loss in IRLS, in radians. They shrink to the error of a pair's rotation.
ROTATION_SCALES = np.radians([40, 20, 10, 5, 3, 3])
# A link whose rotation is off by more, in radians, is false. A wrong focal length gives less.
FALSE_ANGLE = np.radians(12)
# Those of Cauchy's loss on the angles between rays and points, which inherit the errors of the rotations.
DIRECTION_SCALES = np.radians([60, 30, 15, 8, 4, 3, 2, 2, 1, 1, 1, 1])
# A point's depth is held to its last value by this share of the loss scale, beside a weight of one across its ray.
DEPTH_WEIGHT = 0.3
# Depths count as at least this share of the median, since the weights go by their inverse squares.
LEAST_DEPTH = 0.1


class Rotations(NamedTuple):
    """The averaged rotations of some views, and those of their links whose own rotations agree with them."""

    views: np.ndarray
    matrices: np.ndarray
    links: Links

    @classmethod
    def of(cls, scene: Scene, links: Links) -> "Rotations | None":
        """Average the links' own rotations, with a model's lenses, over all views that they connect to the model."""
        motions = {pair: relative_pose(scene, pair, link) for pair, link in links.items()}
        turns = {pair: motion.rotation for pair, motion in motions.items() if motion is not None}
        labels = ViewGraph(len(scene.placed), {pair: links[pair] for pair in turns}).groups()
        if len(views := np.flatnonzero(labels == labels[scene.views[0]])) < 3:
            return None
        pairs = [pair for pair in turns if labels[pair[0]] == labels[views[0]]]
        edges, own = np.searchsorted(views, pairs), np.array([turns[pair] for pair in pairs])
        matrices = average_rotations(edges, own, np.array([links[pair].strength for pair in pairs], float))
        agreeing = angles_between(matrices[edges[:, 1]], own @ matrices[edges[:, 0]]) < FALSE_ANGLE
        return cls(views, matrices, {pair: links[pair] for pair in itertools.compress(pairs, agreeing)})

    def contradict(self, scene: Scene) -> bool:
        """Say whether the model turns any view far otherwise."""
        placed = scene.placed[self.views]
        offsets = self.matrices[placed].swapaxes(1, 2) @ scene.poses[self.views[placed], :, :3]
        return bool(angles_between(offsets, offsets[0]).max() > FALSE_ANGLE)


def global_start(calibrated: Scene, rotations: Rotations) -> Scene | None:
    """Place the views of a model anew, keeping only its lenses."""
    scene, placed, views = calibrated.copy(), calibrated.placed, calibrated.views
    if not np.isin(views, rotations.views).all():
        return None
    scene.poses[views, :, :3] = rotations.matrices[placed[rotations.views]]
    rows = np.flatnonzero(placed[scene.table.view])
    rows = rows[np.bincount(scene.table.track[rows])[scene.table.track[rows]] > 1]
    cameras, points = (np.unique(each[rows], return_inverse=True)[1] for each in (scene.table.view, scene.table.track))
    labels = connected_components(len(views) + len(points), cameras, len(views) + points)
    if cameras.max(initial=0) + 1 < len(views) or labels[: len(views)].any():
        return None
    centers = find_positions(cameras, points, scene.rays(scene.table.view[rows], scene.table.pixel[rows]))
    scene.poses[views, :, 3] = -np.einsum("vij,vj->vi", scene.poses[views, :, :3], centers)
    adjust_gradually(scene)
    return scene


def average_rotations(edges: np.ndarray, turns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return rotations with `R[b] = turn @ R[a]` for most edges (a, b), by IRLS on the chordal distance. R[0] is I."""
    from scipy.sparse.linalg import splu

    count = edges.max() + 1
    first, second = _picking(edges[:, 0], count), _picking(edges[:, 1], count)
    differences = (second - _block_diagonal(turns) @ first).tocsr()
    robust = np.where(_in_strongest_tree(edges, weights), weights, 0.0)  # false links are seldom the strongest
    for scale in ROTATION_SCALES:
        normal = (differences.T @ _block_diagonal(robust[:, None, None] * np.eye(3)) @ differences).tocsc()
        relaxed = splu(normal[3:, 3:]).solve(-normal[3:, :3].toarray())
        rotations = nearest_rotation(np.vstack([np.eye(3), relaxed]).reshape(-1, 3, 3))
        robust = (
            weights / (1 + (angles_between(rotations[edges[:, 1]], turns @ rotations[edges[:, 0]]) / scale) ** 2) ** 2
        )
    return rotations


def _in_strongest_tree(edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    strengths = np.zeros((edges.max() + 1,) * 2)
    strengths[edges[:, 0], edges[:, 1]] = strengths[edges[:, 1], edges[:, 0]] = weights
    parents = strongest_tree(strengths, 0)
    return np.array([parents.get(a) == b or parents.get(b) == a for a, b in edges.tolist()])


def find_positions(cameras: np.ndarray, points: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return centres such that each unit ray leads from its camera to its point. The first is at the origin.

    With the depths held, that is linear (Zhuang et al. 2018). The points are eliminated, and the depths follow.
    """
    from scipy.sparse.linalg import splu

    by_camera, by_point = _picking(cameras, cameras.max() + 1), _picking(points, points.max() + 1)
    along, depths, weights = rays[:, :, None] * rays[:, None], np.ones(len(rays)), np.ones(len(rays))
    for scale in DIRECTION_SCALES:
        blocks = (np.eye(3) - (1 - (DEPTH_WEIGHT * scale) ** 2) * along) * (weights / depths**2)[:, None, None]
        metric, targets = _block_diagonal(blocks), (rays * depths[:, None]).ravel()
        np.add.at(sums := np.zeros((points.max() + 1, 3, 3)), points, blocks)
        to_points = _block_diagonal(np.linalg.inv(sums)) @ by_point.T @ metric
        pull = by_camera.T @ metric
        normal = (pull @ by_camera - (pull @ by_point) @ (to_points @ by_camera)).tocsc()
        gradient = pull @ (by_point @ (to_points @ targets) - targets)
        centers = np.append(np.zeros(3), splu(normal[3:, 3:]).solve(gradient[3:]))
        starts = by_camera @ centers
        offsets = (by_point @ (to_points @ (starts + targets)) - starts).reshape(-1, 3)
        distances = np.linalg.norm(offsets, axis=1) + 1e-12
        weights = 1 / (1 + np.sum((offsets / distances[:, None] - rays) ** 2, axis=1) / scale**2)
        depths = np.maximum(distances / np.median(distances), LEAST_DEPTH)
    return centers.reshape(-1, 3)


def _block_diagonal(blocks: np.ndarray) -> Any:
    from scipy import sparse

    return sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))


def _picking(indices: np.ndarray, count: int) -> Any:
    """Return the matrix that picks these from `count` stacked vectors of three."""
    from scipy import sparse

    blocks = np.tile(np.eye(3), (len(indices), 1, 1))
    return sparse.bsr_array((blocks, indices, np.arange(len(indices) + 1)), (3 * len(indices), 3 * count))
