"""From links to the sparse model, or to the reason why there is none."""

from collections.abc import Mapping, Sequence

import numpy as np

from outvote.geometry import Camera
from outvote.io import progress
from outvote.reconstruction.growth import grow, locate, polish
from outvote.reconstruction.lenses import Lenses, as_camera
from outvote.reconstruction.links import Link, Linker, Pair
from outvote.reconstruction.pairing import link_key_frames, neighbouring_key_frames
from outvote.reconstruction.photos import Photo
from outvote.reconstruction.result import Cloud, Reconstruction, View
from outvote.reconstruction.scene import Observations, Scene
from outvote.reconstruction.start import has_depth, start, starting_pairs

MOST_STARTS = 6

NO_PARALLAX = (
    "No 3D model: the images show too little parallax to measure depth. The camera hardly left its place, or the "
    "scene is too distant or flat. `outvote stitch` joins such images into a panorama."
)
NO_OVERLAP = "No 3D model: no two of the images have matches beyond chance."
UNMATCHED = "It has no matches beyond chance with any image that it was compared to."
APART = "It matches only images that are themselves left out."
UNPLACED = "It matches placed images, but too few of the model's points agree on a pose for it."


def build_model(photos: Sequence[Photo], is_key: Sequence[bool], link: Linker, camera: Camera | None) -> Reconstruction:
    """Key frames make the model, and the other frames are placed against it."""
    links = link_key_frames(photos, np.flatnonzero(is_key).tolist(), link)
    scene = _largest_scene(photos, links, Lenses(photos, links, camera)) if links else None
    if scene is None:
        return Reconstruction("no_parallax", NO_PARALLAX) if links else Reconstruction("no_model", NO_OVERLAP)
    _stand_upright(scene)
    seen, numbers = scene.seen, np.cumsum(scene.solid) - 1
    sightings = {}
    for view in np.flatnonzero(scene.placed).tolist():
        rows = seen.of_view[view][scene.good[seen.of_view[view]]]
        if len(rows):
            sightings[view] = np.column_stack([seen.feature[rows], seen.track[rows]])
    to_frames = link(neighbouring_key_frames(is_key))
    sightings, links = sightings | _place_frames(scene, sightings, to_frames), links | to_frames
    cameras = [camera or as_camera(lens) for lens in scene.lenses]
    views, colors = [], np.zeros((seen.count, 3))
    for view, rows in sorted(sightings.items()):
        photo, pose, (features, tracks) = photos[view], scene.poses[view], rows.T
        lens, pixels = cameras[scene.beliefs.of[view]], photo.pixels[features]
        views.append(View(photo.name, photo.size, lens, pose[:, :3], pose[:, 3], pixels, numbers[tracks], is_key[view]))
        colors[tracks] += photo.colors[features]
    counts = np.bincount(np.concatenate([view.points for view in views]))
    cloud = Cloud(scene.points[scene.solid], np.rint(colors[scene.solid] / counts[:, None]).astype(np.uint8))
    left_out = {
        photo.name: _why_not(view, sightings, links) for view, photo in enumerate(photos) if view not in sightings
    }
    return Reconstruction(
        "ok", f"Placed {len(views):,} images around {len(cloud):,} points.", tuple(views), left_out, cloud
    )


def _largest_scene(photos: Sequence[Photo], links: Mapping[Pair, Link], lenses: Lenses) -> Scene | None:
    """Start again among the views that are left, as long as they could make a larger model."""
    seen, pairs = Observations(photos, links), starting_pairs(photos, links, lenses)
    best, remaining = None, {view for pair in links for view in pair}
    for _ in range(MOST_STARTS):
        pairs = [pair for pair in pairs if remaining.issuperset(pair)]
        if not pairs or (best is not None and len(remaining) <= best.placed.sum()):
            break
        pair = pairs.pop(0)
        if (scene := start(photos, seen, lenses, pair, links[pair])) is None:
            continue
        list(progress(grow(scene), "Placing images", len(remaining) - int(scene.placed.sum())))
        if best is None or scene.placed.sum() > best.placed.sum():
            polish(scene)
            best = scene if has_depth(scene) else best
        remaining -= set(np.flatnonzero(scene.placed).tolist())
    return best


def _stand_upright(scene: Scene) -> None:
    """Centre the points, make their median depth 1, and point y up: people hold a camera's x axis level."""
    poses = scene.poses[scene.placed]
    rights, downs = poses[:, 0, :3], poses[:, 1, :3]
    up = -np.linalg.solve(rights.T @ rights / len(poses) + 0.01 * np.eye(3), downs.mean(axis=0) + 1e-9 * downs[0])
    up /= np.linalg.norm(up)
    back = np.cross(rights[len(poses) // 2] + 1e-6 * downs[0], up)
    back /= np.linalg.norm(back)
    turn, origin = np.array([np.cross(up, back), up, back]), np.median(scene.points[scene.solid], axis=0)
    views, tracks = scene.seen.view[scene.good], scene.seen.track[scene.good]
    scale = np.median(np.einsum("ni,ni->n", scene.poses[views, 2, :3], scene.points[tracks]) + scene.poses[views, 2, 3])
    scene.points = (scene.points - origin) @ turn.T / scale
    scene.poses[:, :, 3] = (scene.poses[:, :, 3] + scene.poses[:, :, :3] @ origin) / scale
    scene.poses[:, :, :3] = scene.poses[:, :, :3] @ turn.T


def _place_frames(
    scene: Scene, sightings: Mapping[int, np.ndarray], links: Mapping[Pair, Link]
) -> dict[int, np.ndarray]:
    """Place each frame by the points that its key frames see. Sightings are rows of a feature and a track."""
    candidates: dict[int, list[np.ndarray]] = {}
    for (key, frame), link in sorted(links.items()):
        if key in sightings:
            _, ours, theirs = np.intersect1d(link.matches[:, 0], sightings[key][:, 0], return_indices=True)
            candidates.setdefault(frame, []).append(np.column_stack([link.matches[ours, 1], sightings[key][theirs, 1]]))
    placed = {}
    for frame in progress(candidates, "Placing frames"):
        photo, rows = scene.photos[frame], np.concatenate(candidates[frame])
        for column in range(2):
            rows = rows[np.unique(rows[:, column], return_index=True)[1]]
        found = locate(photo, scene.camera(frame), photo.points[rows[:, 0]], scene.points[rows[:, 1]])
        if found and found.model:
            scene.place(frame, found.model.rotation, found.model.translation)
            placed[frame] = rows[found.inliers]
    return placed


def _why_not(view: int, placed: Mapping[int, np.ndarray], links: Mapping[Pair, Link]) -> str:
    partners = {other for pair in links if view in pair for other in pair}
    return UNMATCHED if not partners else APART if partners.isdisjoint(placed) else UNPLACED
