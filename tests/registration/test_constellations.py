import numpy as np
import pytest
from scipy.stats import special_ortho_group

import outvote as ov

KINDS = ov.Rigid, ov.Similarity, ov.Affine


def linear_map(kind, axes, seed):
    stretch = {ov.Rigid: np.ones(axes), ov.Similarity: np.full(axes, 1.7), ov.Affine: np.linspace(1, 1.4, axes)}[kind]
    return special_ortho_group.rvs(axes, random_state=seed) * stretch


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "axes"), [(20, 2), (300, 2), (60, 3)])
def test_pairs_are_found_among_missing_and_extra_points(kind, count, axes):
    generator = np.random.default_rng(count)
    points, shared = generator.uniform(0, 1000, (count + count // 4, axes)), count - count // 4
    target = points[count // 4 :] @ linear_map(kind, axes, count).T + generator.normal(50, 0.3, (count, axes))
    result = ov.register(points[:count], target, kind)
    assert result.status == "ok"
    assert type(result.model) is kind
    assert np.count_nonzero(result.pairs[:, 0] - result.pairs[:, 1] == count // 4) >= 0.9 * shared
    assert len(result.pairs) <= shared + 1
    assert result.model.parts()[0] == pytest.approx(linear_map(kind, axes, count), abs=0.003)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [6, 25, 200])
def test_unrelated_sets_are_refused(kind, count):
    generator = np.random.default_rng(count)
    even, clustered = generator.random((2, count, 2)), generator.standard_t(2, (2, count, 2))
    assert [ov.register(*sets, kind).status for sets in (even, clustered)] == ["no_model"] * 2


def test_a_grid_of_holes_is_ambiguous_until_it_has_an_odd_corner():
    grid, turn = np.mgrid[:6, :4].reshape(2, -1).T * 10.0, linear_map(ov.Rigid, 2, 0)
    noise = np.random.default_rng(0).normal(0, 0.02, (26, 2))
    result = ov.register(grid, grid @ turn.T + noise[:24])
    assert result.status == "degenerate"
    assert result.twin is not None
    keyed = np.vstack([grid, [[3, 4], [16, 7]]])
    result = ov.register(keyed, keyed @ turn.T + noise)
    assert result.status == "ok"
    assert result.model.rotation == pytest.approx(turn, abs=0.002)


def test_a_small_field_is_found_in_a_catalogue():
    catalogue = np.random.default_rng(0).uniform(0, 1000, (2000, 2))
    rows = np.flatnonzero(np.abs(catalogue - 300).max(axis=1) < 60)
    result = ov.register(np.round(catalogue[rows] @ linear_map(ov.Similarity, 2, 0) * 5), catalogue, ov.Similarity)
    assert len(result.pairs) > 0.9 * len(rows)
    assert np.array_equal(rows[result.pairs[:, 0]], result.pairs[:, 1])


def sky(stars, brightness, seed):
    across, down = (np.exp(-((np.arange(400) - stars[:, axis, None]) ** 2) / 3) for axis in range(2))
    image = (down.T * brightness) @ across + np.random.default_rng(seed).normal(20, 2, (400, 400))
    return image.clip(0, 255).astype(np.uint8)


def test_match_images_aligns_star_fields_and_no_others():
    generator = np.random.default_rng(0)
    (stars, others), brightness = generator.uniform(0, 400, (2, 40, 2)), generator.uniform(30, 400, 40)
    moved = (stars - 200) @ linear_map(ov.Rigid, 2, 1).T + 215
    first = sky(stars, brightness, 0)
    for kind in None, ov.Similarity:
        pair = ov.features.match_images(first, sky(moved, brightness, 1), kind)
        assert pair
        assert pair.fit.model(stars) == pytest.approx(moved, abs=0.3)
    assert not ov.features.match_images(first, sky(others, brightness, 1))


@pytest.mark.parametrize("seed", range(3))
def test_a_rich_star_field_is_paired_by_its_patterns_though_descriptors_match_a_few(seed):
    generator = np.random.default_rng(seed)
    stars, brightness = generator.uniform(0, 400, (130, 2)), generator.uniform(40, 220, 130)
    moved = (stars - 200) @ linear_map(ov.Rigid, 2, 1).T + 215
    pair = ov.features.match_images(sky(stars, brightness, 0), sky(moved, brightness, 1))
    assert isinstance(pair.fit.model, ov.Homography)
    assert pair.fit.inliers.sum() > 70
    assert pair.fit.model(stars) == pytest.approx(moved, abs=0.3)
