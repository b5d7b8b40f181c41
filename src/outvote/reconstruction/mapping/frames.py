"""Placing the images that do not shape the model, against the finished one."""

from collections import deque
from collections.abc import Container
from typing import Any

import numpy as np

from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.geometry import Camera
from outvote.io import progress
from outvote.models.poses.absolute_pose import AbsolutePose
from outvote.models.poses.rotation import Rotation
from outvote.reconstruction.mapping.registration import resect
from outvote.reconstruction.mapping.scene import Scene
from outvote.viewgraph.graph import Links, Pair

# The share of a link's matches that a turn must explain for the camera to have stayed in its place.
TURNED_SHARE = 0.9
# With fewer points than this, all at its edge, a view's place is less sure than what a turn from its neighbour says.
FIRM_POINTS = 50

Seen = dict[int, np.ndarray]  # for each placed view, rows of a feature and the track of its point


def place_frames(scene: Scene, of_keys: Seen, links: Links, frame_links: Links) -> Seen:
    """Place all that the model's points or a turn of the camera can, and return it with the key frames."""
    placed, links = of_keys | _place_by_points(scene, of_keys, frame_links), {**links, **frame_links}
    placed = _place_by_turning(scene, {view for view in placed if len(placed[view]) >= FIRM_POINTS}, links) | placed
    return placed | _place_by_turning(scene, placed, links)


def _place_by_points(scene: Scene, of_keys: Seen, links: Links) -> Seen:
    """Place each frame by the points that its key frames see. `links` go from a key frame to a frame."""
    candidates: dict[int, list[np.ndarray]] = {}
    for (key, frame), link in links.items():
        if key in of_keys:
            if frame not in candidates:  # it takes the lens of the key frame before it
                scene.lens_of[frame] = _lens_like(scene, frame, key)
            _, ours, theirs = np.intersect1d(link.matches[:, 0], of_keys[key][:, 0], return_indices=True)
            candidates.setdefault(frame, []).append(np.column_stack([link.matches[ours, 1], of_keys[key][theirs, 1]]))
    placed = {}
    for frame in progress(candidates, "Placing frames"):
        photo, rows = scene.photos[frame], np.concatenate(candidates[frame])
        for column in range(2):
            rows = rows[np.unique(rows[:, column], return_index=True)[1]]
        pixels, points = photo.points[rows[:, 0]], scene.points[rows[:, 1]]
        found = None
        if scene.lens_of[frame] != scene.priors.shared[frame]:  # a zoom goes on between key frames
            found = _resect_zoomed(scene, frame, pixels, points)
        found = found or resect(photo, AbsolutePose.given(scene.camera(frame)), pixels, points)
        if found and found.model:
            scene.place(frame, found.model.rotation, found.model.translation)
            placed[frame] = rows[found.inliers]
    return placed


def _lens_like(scene: Scene, view: int, other: int) -> int:
    same_group = scene.priors.shared[view] == scene.priors.shared[other]
    return int(scene.lens_of[other if same_group else view])


def _resect_zoomed(scene: Scene, frame: int, pixels: np.ndarray, points: np.ndarray) -> Fit[Any] | None:
    """Fit the frame's own focal length along with its pose. That model has no distortion, so it is undone first."""
    camera = scene.camera(frame)
    ideal = Camera(camera.matrix).project(camera.rays(pixels))
    found = resect(scene.photos[frame], AbsolutePose.given(principal_point=camera.matrix[:2, 2]), ideal, points)
    if found and found.model:
        scene.separate(frame, found.model.focal_length)
    return found


def _place_by_turning(scene: Scene, placed: Container[int], links: Links) -> Seen:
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
            if not scene.placed[other]:
                scene.lens_of[other] = _lens_like(scene, other, view)
            family, points = Rotation.given(*map(scene.camera, pair)), links[pair].points()
            turn = fit(family, *points, threshold=scene.photos[other].tolerance / 2, max_iterations=64)
            if turn and turn.model and turn.inliers.mean() >= TURNED_SHARE:
                pose = (turn.model.rotation if view == pair[0] else turn.model.rotation.T) @ scene.poses[view]
                scene.place(other, pose[:, :3], pose[:, 3])
                turned[other] = np.zeros((0, 2), int)
                queue.append(other)
    return turned
