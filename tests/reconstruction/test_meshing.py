"""From exact depth maps of a unit sphere to a mesh."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.reconstruction import View
from outvote.reconstruction.dense.cloud import lift
from outvote.reconstruction.dense.decimation import decimate
from outvote.reconstruction.dense.depth_maps import DepthMap
from outvote.reconstruction.dense.marching_cubes import extract_surface
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.dense.octree import Octree, refine
from outvote.reconstruction.dense.repair import large_components, smoothed, with_holes_closed
from outvote.reconstruction.dense.tsdf import Field, incidence, integrate

K = ov.Camera.pinhole(150, (79.5, 79.5)).matrix
CAMERAS = [ov.Camera(K), ov.Camera(K, (-0.3, 0.1, 0.01, -0.01)), ov.Camera.fisheye(K, (0.1, 0, 0, 0))]


def map_of_sphere(rotation, distance, camera=CAMERAS[0], radius=1.0):
    view = View("", (160, 160), camera, rotation, np.array([0, 0, distance]), None, None)
    rays = camera.rays(np.mgrid[:160, :160].T)
    with np.errstate(invalid="ignore"):
        lengths = distance * rays[..., 2] - np.sqrt(radius**2 - distance**2 * (1 - rays[..., 2] ** 2))
    return DepthMap.of(view, np.ascontiguousarray(lengths * rays[..., 2], np.float32), baseline=2.0)


def fused(maps):
    tree, count = Octree.around(np.array([0.1, 0.2, 0.3]), 16, 100_000), 1
    for depths in maps:
        count = refine(tree, count, depths, 3.0)
    field = Field.empty(8 * count)
    for depths in maps:
        integrate(tree, 0, count, depths, incidence(depths), 3.0, field)
    return extract_surface(tree, field.distances())


def as_trimesh(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@pytest.fixture(scope="module")
def sphere():
    """One view is much nearer than the others, so its side has smaller leaves."""
    turns = Rotation.create_group("I").as_matrix()[::2]
    return fused(
        [map_of_sphere(np.eye(3), 1.5), *(map_of_sphere(turn, 4, CAMERAS[k % 3]) for k, turn in enumerate(turns))]
    )


@pytest.mark.parametrize("camera", CAMERAS)
def test_pixels_lift_onto_the_surface_with_its_normals(camera):
    depths = map_of_sphere(Rotation.random(random_state=0).as_matrix(), 3, camera)
    pixels = np.flatnonzero(depths.depth < 2.3).astype(np.int32)
    points, normals = np.empty((2, len(pixels), 3), np.float32)
    lift(depths, pixels, points, normals)
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1, atol=1e-3)
    np.testing.assert_allclose(normals, points, atol=0.03)


def test_leaves_of_several_sizes_give_one_closed_surface(sphere):
    shape = as_trimesh(sphere)
    assert sphere.sides.max() >= 4 * sphere.sides.min()
    assert shape.is_watertight and shape.is_winding_consistent and shape.euler_number == 2
    assert shape.volume == pytest.approx(4 / 3 * np.pi, rel=0.02)
    assert np.all(abs(np.linalg.norm(sphere.vertices, axis=1) - 1) < 0.5 * sphere.sides.max())


@pytest.mark.parametrize("seed", range(3))
def test_any_field_gives_a_surface_without_cracks(seed):
    tree, random = Octree.around(np.zeros(3), 16, 10_000), np.random.default_rng(seed)
    count = refine(tree, 1, map_of_sphere(Rotation.random(random_state=seed).as_matrix(), 1.3), 30.0)
    near = np.repeat(np.linalg.norm(tree.cubes[:count, :3], axis=1) + tree.cubes[:count, 3] < 2, 8)
    edges = as_trimesh(extract_surface(tree, np.where(near, random.normal(size=8 * count), 1).astype(np.float32))).edges
    assert len(edges) > 1000 and sorted(edges.tolist()) == sorted(edges[:, ::-1].tolist())


def test_smoothing_and_decimation_keep_the_shape(sphere):
    smooth = smoothed(sphere)
    light = smooth._replace(faces=decimate(smooth, 0.1, 10)).keeping(slice(None))
    shape = as_trimesh(light)
    assert len(light.faces) < 0.35 * len(sphere.faces) and shape.is_watertight and shape.euler_number == 2
    assert shape.volume == pytest.approx(as_trimesh(sphere).volume, rel=0.02)
    assert np.sum(shape.face_normals * shape.triangles_center, axis=1).min() > 0.7


def test_a_small_hole_is_closed_unless_a_map_sees_through_it(sphere):
    heights = sphere.vertices[sphere.faces, 2].mean(axis=1)
    pierced, halved = sphere.keeping(heights < 0.98), sphere.keeping(heights < 0)
    closed = as_trimesh(with_holes_closed(pierced, []))
    assert not as_trimesh(pierced).is_watertight and closed.is_watertight and closed.is_winding_consistent
    through = map_of_sphere(np.diag([1.0, -1, -1]), 3, radius=0.5)
    assert len(with_holes_closed(pierced, [through]).faces) == len(pierced.faces)
    assert len(with_holes_closed(halved, []).faces) == len(halved.faces)


def test_crumbs_are_told_from_the_surface(sphere):
    crumb = sphere.keeping(np.arange(50))
    extra = crumb.vertices + 3, crumb.faces + len(sphere.vertices), crumb.sides
    large = large_components(Mesh(*map(np.concatenate, zip(sphere, extra, strict=True))))
    assert large[:-50].all() and not large[-50:].any()
