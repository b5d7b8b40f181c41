"""Placing the images that do not shape the model, against the finished one."""

from collections import deque
from collections.abc import Container

import numpy as np

from outvote.fitting.fit import fit
from outvote.io import progress
from outvote.models.poses.rotation import Rotation
from outvote.reconstruction.mapping.growth import resect
from outvote.reconstruction.mapping.scene import Scene
from outvote.viewgraph.graph import Links, Pair

TURNED_SHARE = 0.9  # of a link's matches, which a turn must explain for the camera to have stayed in its place

Seen = dict[int, np.ndarray]  # for each placed view, rows of a feature and the track of its point


def place_by_points(scene: Scene, of_keys: Seen, links: Links) -> Seen:
    """Place each frame by the points that its key frames see. `links` go from a key frame to a frame."""
    candidates: dict[int, list[np.ndarray]] = {}
    for (key, frame), link in links.items():
        if key in of_keys:
            _, ours, theirs = np.intersect1d(link.matches[:, 0], of_keys[key][:, 0], return_indices=True)
            candidates.setdefault(frame, []).append(np.column_stack([link.matches[ours, 1], of_keys[key][theirs, 1]]))
    placed = {}
    for frame in progress(candidates, "Placing frames"):
        photo, rows = scene.photos[frame], np.concatenate(candidates[frame])
        for column in range(2):
            rows = rows[np.unique(rows[:, column], return_index=True)[1]]
        found = resect(photo, scene.camera(frame), photo.points[rows[:, 0]], scene.points[rows[:, 1]])
        if found and found.model:
            scene.place(frame, found.model.rotation, found.model.translation)
            placed[frame] = rows[found.inliers]
    return placed


def place_by_turning(scene: Scene, placed: Container[int], links: Links) -> Seen:
    """Follow a pan that leaves the model's points behind: each view stands where the one before it stood."""
    partners: dict[int, list[tuple[int, Pair]]] = {}
    for pair in sorted(links, key=lambda pair: -links[pair].strength):
        for view, other in (pair, pair[::-1]):
            partners.setdefault(view, []).append((other, pair))
    turned: Seen = {}
    queue = deque(view for view in partners if view in placed)
    while queue:
        view = queue.popleft()
        for other, pair in partners[view]:
            if other in placed or other in turned:
                continue
            family, points = Rotation.given(*map(scene.camera, pair)), links[pair].points()
            turn = fit(family, *points, threshold=scene.photos[other].tolerance / 2, max_iterations=64)
            if turn and turn.model and turn.inliers.mean() >= TURNED_SHARE:
                pose = (turn.model.rotation if view == pair[0] else turn.model.rotation.T) @ scene.poses[view]
                scene.place(other, pose[:, :3], pose[:, 3])
                turned[other] = np.zeros((0, 2), int)
                queue.append(other)
    return turned
