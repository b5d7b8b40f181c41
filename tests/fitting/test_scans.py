import json
import pickle

import numpy as np
import pytest
from labels import agreement
from scanned import box_faces, scan
from scipy.spatial.transform import Rotation

import outvote as ov

X, Y, Z = np.eye(3)
KINDS = [ov.Plane, ov.Sphere, ov.Cylinder, ov.Cone, ov.Torus]


def test_hundreds_of_roofs_are_each_found():
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.4, (200, 3))).as_matrix()
    faces = [((index % 15 * 9, index // 15 * 9, 0), 4 * turn[0], 4 * turn[1]) for index, turn in enumerate(turns)]
    points, labels = scan(faces, 30_000, 0.01)
    result = ov.segment(ov.Plane, points)
    assert len(result) == 200
    assert agreement(labels, result.labels) > 0.99


def test_a_kerb_parts_the_road_and_a_crown_is_no_plane():
    points, labels = scan([(0 * X, 50 * X, 14 * Y), (14 * Y + 0.15 * Z, 50 * X, 6 * Y)], 10_000, 0.005)
    crown = np.random.default_rng(0).normal((20, 10, 8), (4, 4, 0.8), (3000, 3))
    result = ov.segment(ov.Plane, np.vstack([points, crown]))
    assert len(result) == 2
    assert agreement(np.append(labels, [-1] * 3000), result.labels) > 0.995


@pytest.mark.parametrize("strays", [20, 100, 500])
def test_a_kerb_among_a_few_stray_points_is_no_step_of_depth(strays):
    points = scan([(0 * X, 50 * X, 14 * Y), (14 * Y + 0.15 * Z, 50 * X, 6 * Y)], 10_000, 0.005)[0]
    result = ov.segment(ov.Plane, np.vstack([points, np.random.default_rng(0).uniform(0, (50, 20, 8), (strays, 3))]))
    assert [fit.sigma for fit in result.fits] == pytest.approx([0.005] * 2, rel=0.1)


def wall_in_steps(distance, yaw):
    u, v = np.mgrid[-80:80, -60:60].reshape(2, -1) / 140
    depth = distance / (u * np.sin(np.radians(yaw)) + np.cos(np.radians(yaw)))
    depth = 348 / np.round(348 / depth + np.random.default_rng(0).normal(0, 0.5, len(u)))
    return np.column_stack([u * depth, v * depth, depth])


@pytest.mark.parametrize(("distance", "yaw"), [(2.5, 0), (5, 0), (3.5, 10)])
def test_steps_of_depth_are_no_planes(distance, yaw):
    result = ov.segment(ov.Plane, points := wall_in_steps(distance, yaw))
    assert len(result) == 1
    assert result.sizes[0] > 0.98 * len(points)
    assert abs(result.fits[0].model.offset) == pytest.approx(distance, rel=0.003)


def test_exact_faces_along_the_axes_are_no_steps():
    points, labels = scan(box_faces((0, 0, 0), (3, 2, 1)), 4000, 0.0)
    result = ov.segment(KINDS, points)
    assert [type(fit.model) for fit in result.fits] == [ov.Plane] * 5
    assert agreement(labels, result.labels) > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_a_chamfer_narrower_than_a_neighbourhood_is_a_face(seed):
    faces = [(0.02 * Y, 2 * X, Y), (0.02 * Z, 2 * X, Z), (0.02 * Y, 2 * X, 0.02 * (Z - Y))]
    points, labels = scan(faces, 8000, 0.0005, seed)
    result = ov.segment(ov.Plane, points)
    assert len(result) == 3
    assert np.mean(result.labels[labels == 2] == 2) > 0.8


def test_a_pipe_beside_exact_planes_is_not_too_rough():
    floor = scan(box_faces((0, 0, 0), (3, 2, 1)), 6000, 0.0)[0]
    angles, heights = np.random.default_rng(0).uniform((0, 1), (2 * np.pi, 2), (500, 2)).T
    pipe = np.column_stack([1 + 0.25 * np.cos(angles), 1 + 0.25 * np.sin(angles), heights])
    result = ov.segment(KINDS, np.vstack([floor, pipe]))
    assert [type(fit.model) for fit in result.fits] == [ov.Plane] * 5 + [ov.Cylinder]
    assert result.fits[-1].model.radius == pytest.approx(0.25) and result.sizes[-1] > 490


def test_a_lidars_rings_make_one_ground():
    angles, dips = np.meshgrid(np.linspace(0, 2 * np.pi, 1500), np.radians(np.linspace(8, 30, 16)))
    ranges = 1.8 / np.sin(dips) + np.random.default_rng(0).normal(0, 0.01, dips.shape)
    rays = np.stack([np.cos(angles) * np.cos(dips), np.sin(angles) * np.cos(dips), -np.sin(dips)], axis=-1)
    result = ov.segment(ov.Plane, (rays * ranges[..., None]).reshape(-1, 3))
    assert result.sizes[0] > 0.95 * dips.size
    assert result.fits[0].model.offset == pytest.approx(1.8, abs=0.002)


@pytest.mark.parametrize("kind", KINDS)
def test_the_simplest_kind_wins_and_agrees_with_fit(kind):
    (points,) = getattr(ov.synthetic, kind.__name__.lower())(3000, outliers=0.05).data
    (found,), whole = ov.segment(KINDS, points).fits, ov.fit(kind, points)
    assert type(found.model) is kind
    assert found.sigma == pytest.approx(1, rel=0.1)
    assert found.residuals[whole.inliers] == pytest.approx(whole.residuals[whole.inliers], abs=0.2)
    assert found.covariance.trace() == pytest.approx(whole.covariance.trace(), rel=0.4)


def test_a_warped_table_is_a_plane_and_limits_leave_out_what_breaks_them():
    table = scan([(-X - Y, 2 * X, 2 * Y)], 4000, 0.001)[0]
    table[:, 2] += 0.01 * table[:, 0] ** 2
    angles, heights = np.random.default_rng(0).uniform((0, 0.1), (7, 1), (1500, 2)).T
    pole = np.column_stack([0.1 * np.cos(angles), 0.1 * np.sin(angles), heights])
    points = np.vstack([table, pole, pole[:1000, ::-1] + (0.2, 0.5, 0.5)])
    points[4000:] += np.random.default_rng(1).normal(0, 0.001, (2500, 3))
    found = ov.segment([ov.Plane, ov.Cylinder], points)
    assert [type(fit.model) for fit in found.fits] == [ov.Plane, ov.Cylinder, ov.Cylinder]
    upright = ov.segment(ov.Cylinder.given(direction=Z, max_angle=10), points)
    assert len(upright) == 1
    assert upright.extents[0].ends == pytest.approx(np.array([0.1 * Z, Z]), abs=0.01)
    assert not ov.segment(ov.Plane.given(normal=X, max_angle=10), table)


def test_a_plane_tells_where_it_is_on_a_map():
    corner = np.array([512_000.0, 4_300_000, 90])
    points = scan([(corner, 10 * X, 4 * Y), (corner + 4 * Y, 4 * X, 6 * Y)], 20_000, 0.002)[0]
    result = pickle.loads(pickle.dumps(ov.segment(ov.Plane, np.vstack([points, [np.nan] * 3, points[:9]]))))
    (extent,) = result.extents
    assert extent.center - corner == pytest.approx([3.875, 3.875, 0], abs=0.05)
    assert extent.area == pytest.approx(64, rel=0.03)
    assert np.ptp(extent.outline, axis=0) == pytest.approx([10, 10, 0], abs=0.05)
    assert result.table()[1][0][-1].startswith("center 512003.")
    assert list(result.labels[20_000:]) == [-1, *result.labels[:9]]
    stored = json.loads(ov.export.to_json(result))
    assert stored["extents"][0]["area"] == extent.area
    assert stored["residuals"][:9] == pytest.approx(result.fits[0].residuals[:9])


def test_a_threshold_bounds_the_members_and_a_time_limit_is_told():
    points = scan(box_faces((0, 0, 0), (3, 2, 1)), 4000, 0.002)[0]
    result = ov.segment(ov.Plane, points, threshold=0.005)
    assert [fit.threshold for fit in result.fits] == [0.005] * 5
    assert 0.004 < result.residuals[result.labels >= 0].max() <= 0.005
    assert "time limit" in ov.segment(ov.Plane, points, time_limit=1e-9).reason


@pytest.mark.parametrize(("count", "spread"), [(300, 0.03), (3000, 0.1)])
@pytest.mark.parametrize("seed", range(10))
def test_a_clump_is_no_plane_whole_or_in_slices(count, spread, seed):
    generator, floor = np.random.default_rng(seed), scan([(0 * X, 10 * X, 10 * Y)], 5000, 0.01, seed)[0]
    clump, clutter = generator.normal((5, 5, 2), spread, (count, 3)), generator.uniform(0, 10, (200, 3))
    result = ov.segment(ov.Plane, np.vstack([floor, clump, clutter]))
    assert len(result) == 1
    assert np.mean(result.labels[:5000] == 0) > 0.99


@pytest.mark.parametrize("count", [600, 5000], ids=["mixture", "scan"])
def test_a_slight_fold_parts_planes_and_a_bend_of_its_height_does_not(count):
    slope = np.tan(np.radians(2))
    points, labels = scan([(0 * X, -X, 2 * Y), (0 * X, X + slope * Z, 2 * Y)], count, 0.001)
    assert agreement(labels, ov.segment(ov.Plane, points).labels) > 0.96
    points = scan([(-X, 2 * X, 2 * Y)], count, 0.001)[0]
    points[:, 2] += slope / 2 * points[:, 0] ** 2
    assert len(ov.segment(ov.Plane, points)) == 1


@pytest.mark.parametrize("decimals", [16, 6, 4])
@pytest.mark.parametrize("seed", range(3))
def test_steps_of_depth_are_no_planes_in_a_frame_that_was_turned_and_rounded(decimals, seed):
    turn = Rotation.random(random_state=seed).as_matrix()
    assert len(ov.segment(ov.Plane, (wall_in_steps(5, 0) @ turn.T + 3).round(decimals))) == 1


@pytest.mark.parametrize(
    ("count", "outliers", "noise", "first"),
    [(100_000, 0.2, 0.5, 124), *((66_666, 0.3, 2, first) for first in (100, 103, 115, 118, 130, 142, 636))],
)
def test_dense_clutter_gives_no_plane_inside_or_at_its_faces(count, outliers, noise, first):
    planes = [ov.synthetic.plane(count, outliers=outliers, noise=noise, seed=first + index) for index in range(3)]
    result = ov.segment(ov.Plane, *ov.synthetic.combine(planes).data)
    assert [fit.sigma for fit in result.fits] == pytest.approx([noise] * 3, rel=0.1)


@pytest.mark.parametrize(
    ("count", "outliers", "noise", "seeds", "turn"),
    [(3366, 0.34, 0.79, (2765, 2766, 2767), 153), (16_925, 0.46, 0.78, (2855, 2856), 171)],
)
def test_sparse_clutter_gives_no_small_plane_by_chance(count, outliers, noise, seeds, turn):
    planes = [ov.synthetic.plane(count, outliers=outliers, noise=noise, seed=seed) for seed in seeds]
    points = Rotation.random(random_state=turn).apply(ov.synthetic.combine(planes).data[0].copy())
    assert len(ov.segment(ov.Plane, points)) == len(planes)


@pytest.mark.parametrize("outliers", [0.01, 0.03, 0.1, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_one_sharp_plane_among_outliers_is_no_step_of_depth(outliers, seed):
    (found,) = ov.segment(ov.Plane, *ov.synthetic.plane(10_000, outliers=outliers, noise=0.3, seed=seed).data).fits
    assert found.sigma == pytest.approx(0.3, rel=0.05)
    assert found.threshold < 5 * 0.3


def test_a_box_of_clutter_gives_no_slabs_and_planes_that_cross_slightly_stay_two():
    scene = ov.synthetic.combine([ov.synthetic.plane(15_000, seed=seed) for seed in range(12, 16)])
    assert abs(scene.models[1].normal @ scene.models[3].normal) > np.cos(np.radians(2))
    result = ov.segment(ov.Plane, *scene.data)
    assert [fit.sigma for fit in result.fits] == pytest.approx([1] * 4, rel=0.1)
    assert agreement(scene.labels, result.labels) > 0.93
