"""From links to the sparse model, or to the reason why there is none."""

from collections.abc import Container, Sequence

import numpy as np

from outvote.geometry import Camera
from outvote.io import progress
from outvote.reconstruction.linking.links import Linker
from outvote.reconstruction.linking.pairing import link_key_frames, neighbouring_key_frames
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.frames import Seen, place_by_points, place_by_turning
from outvote.reconstruction.mapping.growth import grow, refine_finally
from outvote.reconstruction.mapping.lenses import Lenses
from outvote.reconstruction.mapping.scene import Scene, TrackTable
from outvote.reconstruction.mapping.start import has_depth, start, starting_pairs
from outvote.reconstruction.result import Cloud, Reconstruction, View
from outvote.viewgraph.graph import Links

MOST_STARTS = 6
FIRM_POINTS = 50
MOST_FOCAL_DOUBT = 0.025  # as a share of it

NO_PARALLAX = (
    "No 3D model: the images show too little parallax to measure depth. The camera hardly left its place, or the "
    "scene is too distant or flat. `outvote stitch` joins such images into a panorama."
)
UNSURE_FOCAL = (
    " The camera's motion leaves its focal length uncertain, so the model may be stretched in depth: give the "
    "camera, or add images from other directions."
)
WRONG_FOCAL = (
    " The images disagree with the given focal length, so the model may be distorted: check that it is in pixels of "
    "these images, or leave the camera out."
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
    if camera is None:
        remark = UNSURE_FOCAL if scene.focal_doubt() > MOST_FOCAL_DOUBT else ""
    else:
        remark = WRONG_FOCAL if scene.focal_misfit() > MOST_FOCAL_DOUBT else ""
    good = (rows[scene.inlier[rows]] for rows in scene.seen.of_view)
    table = np.column_stack([scene.seen.feature, scene.seen.track])
    of_keys = {view: table[rows] for view, rows in enumerate(good) if len(rows)}
    to_frames = link(neighbouring_key_frames(is_key))
    placed, links = of_keys | place_by_points(scene, of_keys, to_frames), links | to_frames
    # Many matches that a turn explains say more of a view's place than a few points at its edge do.
    placed = place_by_turning(scene, {view for view in placed if len(placed[view]) >= FIRM_POINTS}, links) | placed
    placed |= place_by_turning(scene, placed, links)
    views, cloud = _views_and_cloud(scene, placed, of_keys)
    left_out = {photo.name: _why_not(view, placed, links) for view, photo in enumerate(photos) if view not in placed}
    reason = f"Placed {len(views):,} images around {len(cloud):,} points.{remark}"
    return Reconstruction("ok", reason, views, left_out, cloud)


def _views_and_cloud(scene: Scene, placed: Seen, keys: Container[int]) -> tuple[tuple[View, ...], Cloud]:
    views, numbers, colors = [], np.cumsum(scene.triangulated) - 1, np.zeros((scene.triangulated.sum(), 3))
    for view, rows in sorted(placed.items()):
        photo, pose, features, points = scene.photos[view], scene.poses[view], rows[:, 0], numbers[rows[:, 1]]
        camera, pixels = scene.priors.known or scene.camera(view), photo.pixels[features]
        views.append(View(photo.name, photo.size, camera, pose[:, :3], pose[:, 3], pixels, points, view in keys))
        colors[points] += photo.colors[features]
    colors /= np.bincount(np.concatenate([view.points for view in views]))[:, None]
    return tuple(views), Cloud(scene.points[scene.triangulated], np.rint(colors).astype(np.uint8))


def _largest_scene(photos: Sequence[Photo], links: Links, lenses: Lenses) -> Scene | None:
    """Start again among the views that are left, as long as they could make a larger model."""
    seen, pairs = TrackTable(photos, links), starting_pairs(photos, links, lenses)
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
            refine_finally(scene)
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
    turn, origin = np.array([np.cross(up, back), up, back]), np.median(scene.points[scene.triangulated], axis=0)
    views, tracks = scene.seen.view[scene.inlier], scene.seen.track[scene.inlier]
    scale = np.median(np.einsum("ni,ni->n", scene.poses[views, 2, :3], scene.points[tracks]) + scene.poses[views, 2, 3])
    scene.points = (scene.points - origin) @ turn.T / scale
    scene.poses[:, :, 3] = (scene.poses[:, :, 3] + scene.poses[:, :, :3] @ origin) / scale
    scene.poses[:, :, :3] = scene.poses[:, :, :3] @ turn.T


def _why_not(view: int, placed: Seen, links: Links) -> str:
    partners = {other for pair in links if view in pair for other in pair}
    return UNMATCHED if not partners else APART if partners.isdisjoint(placed) else UNPLACED
