import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from outvote.reconstruction.adjustment import bundle, linear
from outvote.reconstruction.adjustment.schur import Observations, Unknowns
from outvote.reconstruction.adjustment.triangulation import intersect_rays
from outvote.reconstruction.mapping.lenses import as_camera

LENSES = np.array([[800, 1.01, 320, 240, -0.1, 0.02], [600, 1, 300, 250, 0.05, 0]])


def pixels_of(unknowns, views, points):
    """The slow reference, through `Camera`."""
    local = np.einsum("nij,nj->ni", unknowns.poses[views, :, :3], unknowns.points[points]) + unknowns.poses[views, :, 3]
    first, second = (as_camera(lens).project(local) for lens in unknowns.lenses)
    return np.where(views[:, None] % 2, second, first)


def problem(view_count, point_count, noise):
    rng = np.random.default_rng(0)
    shifts = rng.normal([0, 0, 5], 0.4, (view_count, 3))
    poses = np.dstack([Rotation.from_rotvec(rng.normal(0, 0.4, (view_count, 3))).as_matrix(), shifts])
    truth = Unknowns(poses, LENSES, rng.uniform(-1.3, 1.3, (point_count, 3)))
    views = np.concatenate([np.sort(rng.choice(view_count, 4, replace=False)) for _ in range(point_count)])
    points = np.repeat(np.arange(point_count), 4)
    pixels = pixels_of(truth, views, points) + rng.normal(0, noise, (len(views), 2))
    return truth, Observations(np.arange(point_count + 1) * 4, views, views % 2, pixels, np.ones(len(views))), points


def moved(unknowns, steps):
    """All but the first two poses, which hold the frame."""
    poses, lenses, points = np.split(steps, np.cumsum([6 * len(unknowns.poses) - 12, 12]))
    poses = np.vstack([np.zeros((2, 6)), poses.reshape(-1, 6)])
    turned = Rotation.from_rotvec(poses[:, :3]).as_matrix() @ unknowns.poses[:, :, :3]
    poses = np.dstack([turned, unknowns.poses[:, :, 3] + poses[:, 3:]])
    lenses = unknowns.lenses + lenses.reshape(2, 6) * [500, 1, 100, 100, 1, 1]
    return Unknowns(poses, lenses, unknowns.points + points.reshape(-1, 3))


def disturbed(truth):
    return moved(truth, np.random.default_rng(1).normal(0, 0.01, 6 * len(truth.poses) + truth.points.size))


def test_the_minimum_is_that_of_a_general_solver():
    truth, seen, points = problem(6, 30, noise=0.5)
    prior = bundle.LensPrior(LENSES, np.tile([0.1, 100, 0.1, 0.1, 10, 10], (2, 1)), np.ones(2, bool))
    positions = bundle.PositionPrior(bundle.centers_of(truth.poses) + 0.01, np.tile([30.0, 10, 0], (6, 1)))

    def residuals(unknowns):
        errors = pixels_of(unknowns, seen.views, points) - seen.pixels
        centers = np.array([-pose[:, 3] @ pose[:, :3] for pose in unknowns.poses])
        priors = np.append((unknowns.lenses - prior.mean) * prior.weight, (centers - positions.mean) * positions.weight)
        return np.append(errors, priors)

    reference = moved(truth, least_squares(lambda steps: residuals(moved(truth, steps)), np.zeros(126)).x)
    found = bundle.Adjustment(disturbed(truth), seen, np.arange(6) > 1, prior, 1e4, positions).solve(8, 1e-12)
    for ours, theirs in zip(found, reference, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("view_count", "degree"), [(8, 0), (linear.MOST_DENSE_BLOCKS + 10, 0), (130, 1000)])
def test_wrong_observations_do_not_move_the_cameras(view_count, degree, monkeypatch):
    monkeypatch.setattr(linear, "MOST_SPARSE_DEGREE", degree)
    truth, seen, _ = problem(view_count, 30 * view_count, noise=0)
    seen.pixels[::41] += 40
    start = disturbed(truth)._replace(lenses=LENSES)
    found = bundle.Adjustment(start, seen, np.arange(view_count) > 1, None, 1.0).solve(40, 1e-7)
    assert np.abs(found.poses - truth.poses).max() < 2e-3 < np.abs(start.poses - truth.poses).max() / 5
    np.testing.assert_array_equal(found.lenses, LENSES)


def test_triangulation_outvotes_a_wrong_observation():
    truth, seen, _ = problem(8, 100, noise=0)
    seen.pixels[::5] += 40
    rays = [
        as_camera(LENSES[view % 2]).rays(x) @ truth.poses[view, :, :3]
        for view, x in zip(seen.views, seen.pixels, strict=True)
    ]
    centers = -np.einsum("vij,vi->vj", truth.poses[:, :, :3], truth.poses[:, :, 3])
    found = truth._replace(points=np.zeros((100, 3)))
    intersect_rays(found, seen, centers, np.array(rays), 1.0)
    np.testing.assert_allclose(found.points, truth.points, atol=1e-6)
