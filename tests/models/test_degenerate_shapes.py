"""Data that leave a model open get "degenerate", with the simpler model that they do determine."""

import numpy as np
import pytest

import outvote as ov
from outvote import synthetic
from outvote.models.flats.hyperplane import Flat


def mapped(flat, transform):
    """Matches whose right ones all start on a flat."""
    generator = np.random.default_rng(1)
    x2 = transform.model(flat.exact[0]) + generator.normal(0, 1, flat.data[0].shape)
    return flat.data[0], np.where(flat.inliers[:, None], x2, generator.uniform(0, 1000, x2.shape))


def pieces_of_a_line():
    generator = np.random.default_rng(0)
    starts = np.vstack([np.linspace((0, 100), (800, 700), 30), generator.uniform(0, 800, (10, 2))])
    steps = np.vstack([np.tile((40, 30), (30, 1)), generator.normal(0, 30, (10, 2))])
    return (np.hstack([starts, starts + steps]) + generator.normal(0, 0.3, (40, 4)),)


def flat_in_four_dimensions():
    scene, generator = synthetic.plane(), np.random.default_rng(1)
    fourth = np.where(scene.inliers, generator.normal(500, 1, 200), generator.uniform(0, 1000, 200))
    return (np.column_stack([scene.data[0], fourth]),)


CASES = [
    (ov.Affine, ov.Line, lambda: mapped(synthetic.line(), synthetic.affine())),
    (ov.Affine, ov.Plane, lambda: mapped(synthetic.plane(), synthetic.affine(dimension=3))),
    (ov.Rigid, ov.Line, lambda: mapped(synthetic.line(dimension=3), synthetic.rigid(dimension=3))),
    (ov.Similarity, ov.Line, lambda: mapped(synthetic.line(dimension=3), synthetic.similarity(dimension=3))),
    (ov.AffineFundamental, ov.Affine, lambda: synthetic.affine_fundamental(coplanar=1).data),
    (ov.QuadraticTransform, ov.Homography, lambda: synthetic.homography().data),
    (ov.Circle, ov.Line, lambda: synthetic.line().data),
    (ov.Circle, ov.Line, lambda: synthetic.line(dimension=3).data),
    (ov.Ellipse, ov.Line, lambda: synthetic.line().data),
    (ov.Conic, ov.Line, lambda: synthetic.line().data),
    (ov.Sphere, ov.Plane, lambda: synthetic.plane().data),
    (ov.Sphere, ov.Plane, lambda: synthetic.circle(dimension=3).data),
    (ov.Cylinder, ov.Plane, lambda: synthetic.plane().data),
    (ov.Plane, ov.Line, lambda: synthetic.line(dimension=3).data),
    (ov.Hyperplane, Flat, flat_in_four_dimensions),
    (ov.VanishingPoint, ov.Line, pieces_of_a_line),
]


@pytest.mark.parametrize(("kind", "simpler", "make"), CASES)
def test_names_the_simpler_model(kind, simpler, make):
    fit = ov.fit(kind, *make())
    assert fit.status == "degenerate"
    assert type(fit.simpler.model) is simpler


@pytest.mark.parametrize("kind", [ov.Rigid, ov.Similarity])
def test_one_cluster_of_matches_fixes_no_turn(kind):
    assert not ov.fit(kind, *mapped(synthetic.point(), synthetic.rigid()))


def test_a_few_matches_off_the_plane_settle_the_epipolar_lines():
    scene = synthetic.affine_fundamental(400, coplanar=0.93)
    fit = ov.fit(ov.AffineFundamental, *scene.data)
    assert fit and fit.inliers[372:][scene.inliers[372:]].mean() > 0.9
