"""The dense stage on true cameras, before a plain wall with posters and a doorway, on a floor, under a sky."""

import numpy as np
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.features.sources import Source
from outvote.reconstruction import Cloud, Reconstruction, View, result
from outvote.reconstruction.dense import fusion, stage
from outvote.reconstruction.store import Store

SIZE, CAMERA = (480, 360), ov.Camera.pinhole(400, (239.5, 179.5))
# The wall is z = 0 up to y = 2.6, and the floor y = 0. These are (left, right, bottom, top) on the wall.
POSTERS = (-1.9, -1.3, 1.5, 2.2), (-0.7, -0.1, 0.5, 1.2)
FRAME, DOORWAY = (0.5, 1.9, -1, 2.2), (0.75, 1.65, -1, 1.95)
NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 1.5)
GAINS = 1.0, 0.75, 1.2, 0.85, 1.1


def within(points, box, margin=0.0):
    low, high = np.add(box[::2], margin), np.subtract(box[1::2], margin)
    return ((points[..., :2] > low) & (points[..., :2] < high)).all(axis=-1)


def brightness(points):
    x, y, z = np.moveaxis(points, -1, 0)
    pattern = 90 + 160 * ndimage.map_coordinates(NOISE, [60 * x, 60 * (y - z)], order=1, mode="grid-wrap")
    patterned = (y < 1e-6) | np.any([within(points, box) for box in (*POSTERS, FRAME)], axis=0)
    return np.where(patterned, pattern, 150)


def photograph(view):
    """The points that the pixels show, NaN for the sky, and their brightness."""
    rays = CAMERA.rays(np.mgrid[: SIZE[0], : SIZE[1]].T) @ view.rotation
    wall, floor = (view.center - rays * (view.center[axis] / rays[..., axis, None]) for axis in (2, 1))
    points = np.where(wall[..., 1:2] < 0, floor, wall)
    sky = (wall[..., 1] > 2.6) | (within(wall, DOORWAY) & (wall[..., 1] > 0))
    return np.where(sky[..., None], np.nan, points), np.where(sky, 200, brightness(points))


def make_scene(noise):
    views, images, random = [], [], np.random.default_rng(1)
    for number, gain in enumerate(GAINS):
        rotation = Rotation.from_euler("yx", [4 * (2 - number), 183], degrees=True).as_matrix()
        center = [0.5 * number - 1, 1.5 + 0.2 * (number % 2), 4.5]
        views.append(View(f"{number:06}.jpg", SIZE, CAMERA, rotation, -rotation @ center, None, None))
        image = gain * photograph(views[-1])[1] + random.normal(0, noise, SIZE[::-1])
        images.append(np.uint8(np.clip(ndimage.gaussian_filter(image, 0.6), 0, 255)))
    points = photograph(views[2])[0][::15, ::15].reshape(-1, 3)
    points = points[np.isfinite(points[:, 0])]
    views = [View(**vars(view) | {"pixels": view.project(points), "points": np.arange(len(points))}) for view in views]
    return Reconstruction("ok", "", tuple(views), sparse=Cloud(points, np.zeros(points.shape, np.uint8))), Source(
        images
    )


@pytest.fixture(scope="module")
def scene():
    return make_scene(noise=1)


def densify(scene, detail="medium", workers=2):
    return stage.densify(*scene, Store(None), "", detail, workers)


@pytest.fixture(scope="module")
def model(scene):
    return densify(scene)


def welded(model):
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate([p.vertices[p.faces] for p in model.mesh])))


def area_within(shape, box, margin):
    """The share of a box on the wall that the mesh covers."""
    middles = shape.triangles_center
    covered = shape.area_faces[within(middles, box, margin) & (abs(middles[:, 2]) < 0.3)].sum()
    return covered / np.prod(np.subtract(box[1::2], box[::2]) - 2 * margin)


def test_the_mesh_is_one_true_surface(model):
    shape = welded(model)
    assert shape.is_winding_consistent and len(np.unique(shape.edges, axis=0)) == len(shape.edges)
    assert max(map(len, trimesh.graph.connected_components(shape.face_adjacency))) > 0.97 * len(shape.faces)
    _, y, z = shape.triangles_center.T
    assert np.average(np.minimum(abs(y), abs(z)) < 0.07, weights=shape.area_faces) > 0.95  # a pixel of disparity
    assert np.average(shape.face_normals[:, 1:].max(axis=1) > 0.9, weights=shape.area_faces) > 0.9


@pytest.mark.parametrize("noise", [0, 1, 3, 5, 16])
def test_the_plain_wall_is_filled_but_not_the_doorway_or_the_sky(noise):
    shape = welded(densify(make_scene(noise)))
    assert area_within(shape, (-1.3, 0.4, 1.25, 2.2), 0) == pytest.approx(1, abs=0.15)
    assert area_within(shape, (0.75, 1.65, 0, 1.95), 0.1) < 0.01
    assert shape.vertices[:, 1].max() < 2.7


def test_the_cloud_has_the_surfaces_normals(model):
    points, normals = model.dense.points, model.dense.normals
    for chosen, axis in (points[:, 1] > 0.3, 2), (points[:, 2] > 0.3, 1):
        assert np.count_nonzero(chosen) > 5000 and np.median(normals[chosen, axis]) > 0.95


def test_textures_keep_the_photos_detail_and_lose_their_exposures(scene, monkeypatch):
    monkeypatch.setitem(result.DETAILS, "low", 240 * 180)
    model = densify(scene, "low")
    assert model.detail == "low: 4 depth maps of up to 240×180" and len(model.mesh) >= 3
    plain, errors = [], []
    for patch in model.mesh:
        points, (u, v) = patch.vertices[patch.faces].mean(axis=1), patch.uv[patch.faces].mean(axis=1).T
        texture = patch.texture[..., 1].astype(float)
        shown = ndimage.map_coordinates(texture, [(1 - v) * len(texture) - 0.5, u * texture.shape[1] - 0.5], order=1)
        plain += list(shown[within(points, (-1.2, 0.3, 1.35, 2.3))])
        on_poster = np.any([within(points, box, 0.05) for box in POSTERS], axis=0)
        errors += list((shown / brightness(points * (1, 1, 0)))[on_poster])
        # A side of 1 m on the wall is 89 pixels of a photo, and half as many of a depth map.
        sides, pixels = (
            np.diff(each[patch.faces[:, :2]], axis=1)[:, 0] for each in (patch.vertices, patch.uv * texture.shape[::-1])
        )
        assert np.quantile(np.linalg.norm(pixels, axis=1) / np.linalg.norm(sides, axis=1), 0.9) > 70
    assert len(plain) > 10 and np.ptp(plain) < 6
    assert len(errors) > 10 and np.median(abs(errors / np.median(errors) - 1)) < 0.08


def test_threads_do_not_change_the_result(scene, model):
    alone = densify(scene, workers=1)
    assert np.array_equal(alone.dense.points, model.dense.points)
    assert [patch.jpeg for patch in alone.mesh] == [patch.jpeg for patch in model.mesh]


def test_what_memory_limits_cost_is_reported(scene, model, monkeypatch):
    monkeypatch.setattr(fusion, "MOST_BLOCKS", 5000)
    monkeypatch.setattr(stage, "MOST_POINTS", 10_000)
    small = densify(scene)
    assert "as coarse" in small.detail and "1 in" in small.detail and ";" not in model.detail
    assert 5000 < len(small.dense) <= 10_005 and small.mesh


def test_blank_photos_give_no_surface(scene):
    blank = densify((scene[0], Source([np.full(SIZE[::-1], 90, np.uint8)] * len(GAINS))))
    assert blank.mesh == () and len(blank.dense) == 0


def test_views_that_share_too_little_give_no_surface(scene):
    few = [View(**vars(view) | {"pixels": view.pixels[:9], "points": view.points[:9]}) for view in scene[0].views]
    assert densify((Reconstruction("ok", "", tuple(few), sparse=scene[0].sparse), scene[1])).mesh == ()


def test_an_unknown_detail_is_refused():
    with pytest.raises(ValueError, match="'low', 'medium'"):
        ov.reconstruction.reconstruct([], detail="ultra")
