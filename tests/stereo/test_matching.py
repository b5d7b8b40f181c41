import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import outvote as ov
from outvote.stereo import cleaning, cost, matching, scanline, semi_global

METHODS = list(matching.METHODS)


def texture(shape, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.0)
    return np.clip(128 + 50 * noise / noise.std(), 0, 255)


def square_before_wall(wall=3, square=15, shape=(90, 160)):
    """Left, right, and the true disparity, which is NaN where the right image does not see the pixel."""
    back, front = texture((shape[0], shape[1] + 80), 0), texture((40, 50), 1)
    left, right = back[:, 40:-40].copy(), back[:, 40 + wall : wall - 40].copy()
    left[25:65, 70:120], right[25:65, 70 - square : 120 - square] = front, front
    truth = np.full(shape, float(wall))
    truth[25:65, 70:120], truth[25:65, 70 - square + wall : 70] = square, np.nan
    truth[:, np.s_[:wall] if wall >= 0 else np.s_[wall:]] = np.nan
    return left.astype(np.uint8), right.astype(np.uint8), truth


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("wall", "square", "least", "most"), [(3, 15, 0, 20), (-14, -2, -20, -1), (9, 21, 5, 300)])
def test_finds_both_surfaces_and_the_occlusion(method, wall, square, least, most):
    left, right, truth = square_before_wall(wall, square)
    found = ov.stereo.disparity(left, right, min_disparity=least, max_disparity=most, method=method)
    assert found.dtype == np.float32
    assert (abs(found - truth) < 0.5)[np.isfinite(truth)].mean() > 0.95
    assert np.isnan(found[np.isnan(truth)]).mean() > 0.75


@pytest.mark.parametrize("shift", [4.25, 4.5, 4.8])
def test_semi_global_is_sub_pixel(shift):
    left = texture((60, 120), 0)
    found = ov.stereo.disparity(left, ndimage.shift(left, (0, -shift), mode="nearest"), max_disparity=10)
    assert np.nanmean(found) == pytest.approx(shift, abs=0.15)


def test_exposure_colour_and_depth_of_the_images_do_not_matter():
    left, right, truth = square_before_wall()
    darker = (65535 * 0.6 * (right / 255) ** 1.4).astype(np.uint16)
    found = ov.stereo.disparity(np.dstack([left] * 3), darker, max_disparity=20)
    assert (abs(found - truth) < 0.5)[np.isfinite(truth)].mean() > 0.95


def test_range_is_found_and_bands_join_whatever_the_threads():
    left, right, truth = square_before_wall(5, 40, shape=(650, 400))
    found = ov.stereo.disparity(left, right, workers=2)
    assert (abs(found - truth) < 0.5)[300:350, 10:].mean() > 0.99
    assert np.nanmedian(found[30:60, 75:115]) == pytest.approx(40, abs=0.2)
    assert np.array_equal(found, ov.stereo.disparity(left, right, workers=1), equal_nan=True)


@pytest.mark.parametrize("method", METHODS)
def test_blank_and_unrelated_images_give_no_answer(method):
    blank = np.full((80, 200), 90, np.uint8)
    assert np.isnan(ov.stereo.disparity(blank, blank, max_disparity=30, method=method)).all()
    unrelated = ov.stereo.disparity(texture((80, 200), 0), texture((80, 200), 1), max_disparity=30, method=method)
    assert np.isfinite(unrelated).mean() < 0.05


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 4), (60, 60), (124, 2)])
def test_any_size_works(method, shape):
    image = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    found = ov.stereo.disparity(image, image, min_disparity=-80, max_disparity=80, method=method)
    assert found.shape == shape and not (abs(found) > 0.5).any()


def test_edges_match_to_a_fraction_of_a_pixel():
    left = ndimage.gaussian_filter(np.kron(np.random.default_rng(0).uniform(0, 255, (8, 14)), np.ones((10, 10))), 1)
    x1, x2 = ov.stereo.match_edges(left, ndimage.shift(left, (0, -6.3), mode="nearest"), max_disparity=20)
    assert len(x1) > 300 and np.array_equal(x1[:, 1], x2[:, 1])
    assert (abs(x1[:, 0] - x2[:, 0] - 6.3) < 0.3).mean() > 0.95


@pytest.mark.parametrize(
    ("options", "named"),
    [({"max_disparity": 0}, "max_disparity"), ({"max_disparity": 9.5}, "whole"), ({"method": "sgbm"}, "scanline")],
)
def test_bad_options_are_named(options, named):
    with pytest.raises((ValueError, TypeError), match=named):
        ov.stereo.disparity(np.zeros((9, 9)), np.zeros((9, 9)), **options)


def test_sizes_must_agree():
    with pytest.raises(ValueError, match="same height and width"):
        ov.stereo.disparity(np.zeros((9, 9)), np.zeros((9, 8)))


def plain_costs(left, right, count):
    """By row, column and disparity."""

    def describe(image):
        padded, (height, width) = np.pad(image.astype(int), 2, mode="edge"), image.shape
        near = [padded[2 + y : 2 + y + height, 2 + x : 2 + x + width] for y, x in cost.NEIGHBOURS]
        return np.array(near) > image, np.clip(np.trunc(ndimage.sobel(padded, 1)[2:-2, 2:-2] / 2), -64, 63)

    (census, slopes), (their_census, their_slopes) = describe(left), describe(right)
    costs = [
        (census != np.roll(their_census, shift, -1)).sum(axis=0)
        + np.minimum(abs(slopes - np.roll(their_slopes, shift, -1)), cost.MOST_SLOPE_COST)
        for shift in range(count)
    ]
    return np.where(np.arange(left.shape[1])[:, None] < np.arange(count), cost.UNSEEN_COST, np.dstack(costs))


def test_scanline_agrees_with_a_plain_search(monkeypatch):
    monkeypatch.setattr(scanline, "matched_edges", lambda *_: np.zeros((2, 0, 2)))
    left, right, _ = square_before_wall()
    costs = ndimage.correlate1d(plain_costs(left, right, 21), np.ones(scanline.ROWS), axis=0)
    found = scanline.scanline(left, right, 0, 20)
    for row in 30, 59, 60:  # the last two lie in different registers
        paths = {("match", level): (0, []) for level in range(21)}
        for column in costs[row]:
            offers = {}
            for (state, level), (total, path) in paths.items():
                for new in {level - 1, level, level + 1} & set(range(21)) if state == "match" else [level]:
                    step = scanline.SLANT_COST * (new != level) + column[new]
                    offers.setdefault(("match", new), []).append((total + step, [*path, new]))
                if state != "right" and level < 20:
                    step = scanline.OCCLUSION_COST * (state == "match") + scanline.LEFT_SKIP_COST
                    offers.setdefault(("left", level + 1), []).append((total + step, [*path, -1]))
            paths = {key: min(options) for key, options in offers.items()}
            for level in range(20):
                paths["right", level] = min(
                    (total + scanline.OCCLUSION_COST + scanline.RIGHT_SKIP_COST * (origin - level), path)
                    for origin in range(level + 1, 21)
                    for total, path in [paths["match", origin]]
                )
        best = min(paths["match", level] for level in range(21))[1]
        assert (np.nan_to_num(found[row], nan=-1) == best).mean() > 0.98  # ties aside


def test_semi_global_agrees_with_four_plain_paths():
    (left, right, _), count = square_before_wall(), 21
    costs = plain_costs(left, right, count)
    totals, step = np.zeros(costs.shape), semi_global.STEP_PENALTY
    for turns in range(4):
        path, gray = np.rot90(costs, turns).astype(float), np.rot90(left, turns).astype(int)
        for row in range(1, len(path)):
            before = path[row - 1] - path[row - 1].min(axis=1, keepdims=True)
            jump = np.maximum(semi_global.JUMP_PENALTY - 2 * abs(gray[row] - gray[row - 1]), step)[:, None]
            path[row] += np.minimum(np.minimum(before, ndimage.minimum_filter1d(before, 3) + step), jump)
        totals += np.rot90(path, -turns)
    found = semi_global.semi_global(left, right, 0, count - 1)
    assert (abs(found - totals.argmin(axis=2)) <= 0.5)[np.isfinite(found)].mean() > 0.97


def test_cleaning_is_a_median_without_small_patches():
    levels = 5 + 10 * (ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 90)), 2) > 0.05)
    medians = ndimage.median_filter(levels, 3, mode="nearest").astype(float)
    for level in 5, 15:
        labels = ndimage.label(medians == level)[0]
        medians[(labels > 0) & (np.bincount(labels.ravel())[labels] < cleaning.SPECKLE_SIZE)] = np.nan
    medians[:, 1:][np.isnan(medians[:, :-1])] = np.nan
    wide = np.pad(levels, ((0, 0), (200, 0)), constant_values=500).astype(np.float32)  # no match leaves the image
    cleaning.clean(wide)
    assert np.isnan(medians).any()
    assert np.array_equal(wide[:, 215:], medians[:, 15:], equal_nan=True)


def test_smoothing_is_a_mean_of_like_neighbours():
    random = np.random.default_rng(0)
    values, gray = random.uniform(0, 4, (9, 70)).astype(np.float32), random.integers(0, 25, (9, 70))
    values[random.random(values.shape) < 0.2] = np.nan
    expected = values.astype(float)
    for down, right in (3, 0), (0, 3):
        before = expected.copy()
        for y, x in np.argwhere(np.isfinite(values)):
            near = np.s_[max(y - down, 0) : y + down + 1, max(x - right, 0) : x + right + 1]
            alike = (abs(before[near] - before[y, x]) < 1.5) & (abs(gray[near] - gray[y, x]) < 10)
            expected[y, x] = before[near][alike].mean()
    cleaning.smooth(values, gray.astype(np.uint8))
    np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("place", [(100, 500), (213, 871)])
def test_the_automatic_range_finds_a_small_near_object(place):
    wall, (y, x) = texture((360, 1300), 0).astype(np.uint8), place
    left, right = wall[:, :1280].copy(), wall[:, 20:].copy()
    left[y : y + 40, x : x + 40] = right[y : y + 40, x - 150 : x - 110] = texture((40, 40), 1)
    assert (abs(ov.stereo.disparity(left, right)[y : y + 40, x : x + 40] - 150) < 1).mean() > 0.8


def test_a_large_soft_pair_covers_as_much_as_a_small_one():
    random, soft = np.random.default_rng(0), ndimage.zoom(texture((330, 520), 0) / 8, 4, order=1) + 100
    left, right = (np.uint8(soft[:, x : x + 2000] + random.normal(0, 3, (1320, 2000))) for x in (0, 37))
    found = ov.stereo.disparity(left, right, max_disparity=80)
    small = 4 * ov.stereo.disparity(
        *(np.array(Image.fromarray(each).reduce(4)) for each in (left, right)), max_disparity=20
    )
    assert np.isfinite(found).mean() >= np.isfinite(small).mean() > 0.9
    assert (abs(found - 37) < 2).mean() > 0.9
