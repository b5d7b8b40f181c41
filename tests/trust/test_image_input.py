"""Seeded odd input for everything public in `hough` and `features`. It gives finite results or a clear error.

CI runs this with bounds checks on, where a kernel that leaves its arrays raises IndexError.
"""

import contextlib
import dataclasses

import numpy as np
import pytest

import outvote as ov

PICTURE = ov.synthetic.drawing([ov.Circle((25, 25), 14), [(40, 10), (65, 20), (50, 50)]], (72, 60))
TEMPLATE = ov.hough.ShapeTemplate(PICTURE)
NUMBERS = [0, 1, -1, 2, 7, 0.5, 1e-9, 1e9, 1e300, -1e300, np.nan, np.inf]


def refusals():
    return contextlib.suppress(ValueError, TypeError)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def odd_image(random):
    shape = [pick(random, [1, 2, 3, 5, 17, 64, 65, 130, 260]) for _ in range(2)]
    y, x = np.indices(shape)
    patterns = [random.random(shape), (x + y) % 2, x // 3 % 2, np.hypot(x - 9, y - 9) % 7 < 3, x * y, 0 * x]
    image = pick(random, [*patterns, np.tile(PICTURE, (5, 4))[: shape[0], : shape[1]]]) * 1.0
    image = image * (255 / max(image.max(), 1))
    if channels := pick(random, [0, 0, 0, 1, 2, 3, 4]):
        image = np.dstack([np.roll(image, shift, axis=1) for shift in range(channels)])
    image = image.astype(pick(random, [np.uint8, np.uint8, np.int16, np.uint64, np.float16, np.float32, float, bool]))
    if image.dtype == float:
        image[random.random(image.shape) < pick(random, [0.01, 0.5])] = pick(random, NUMBERS)
    image.setflags(write=bool(random.integers(2)))
    return pick(random, [image, image[::-1], np.asfortranarray(image)])


def odd_points(random):
    count, angles = pick(random, [1, 2, 30, 200]), random.uniform(0, 7, 200)
    points = pick(
        random, [random.normal(size=(200, 2)), np.c_[np.cos(angles), np.sin(angles)], np.c_[angles, 0 * angles]]
    )
    scale, shift = pick(random, [1e-300, 1e-10, 1e-7, 1, 60, 1e6, 1e200]), pick(random, [0, -40, 5e6, 1e15])
    return pick(random, [np.asarray, np.rint])(points[:count] * scale + shift)


def odd_array(random, array):
    """Another length, width, type or layout, or other values."""
    changed = array.copy()
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            changed[random.random(array.shape) < 0.1] = np.array(pick(random, NUMBERS)).astype(array.dtype)
    others = [array[:0], array[1:], array[..., :1], array.T, array[::-1], array.ravel(), np.concatenate([array] * 3)]
    return pick(random, [*others, changed, changed, array * 4, array * -1, array.astype(float), array.astype(int)])


def odd_copy(random, record):
    """A record with one field replaced."""
    name = pick(random, [field.name for field in dataclasses.fields(record) if field.init])
    value = getattr(record, name)
    if isinstance(value, np.ndarray):
        return dataclasses.replace(record, **{name: odd_array(random, value)})
    numbers = pick(random, NUMBERS), pick(random, NUMBERS)
    return dataclasses.replace(record, **{name: numbers if isinstance(value, tuple) else numbers[0]})


DETECTORS = [
    (ov.hough.lines, {"angles": 2, "min_length": 1, "stroke_width": 1}),
    (ov.hough.segments, {"min_length": 1, "max_gap": 1, "stroke_width": 1}),
    (ov.hough.circles, {"radii": 2, "stroke_width": 1}),
    (ov.hough.ellipses, {"radii": 2, "stroke_width": 1}),
    (TEMPLATE.find, {"angles": 2, "scales": 2, "min_coverage": 1}),
]


def assert_finite(found):
    for one in found:
        errors = [error for error in (one.center_error, one.size_error, one.angle_error) if error is not None]
        assert np.isfinite([*one.model.parameters, one.score, *errors]).all() and np.isfinite(one.support).all()


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("make", [odd_image, odd_points, lambda random: odd_copy(random, ov.hough.edges(PICTURE))])
def test_detectors(make, seed):
    source = make(np.random.default_rng(seed))
    for detect, _ in DETECTORS:
        with refusals():
            assert_finite(detect(source))
    with refusals():
        assert all(peak.votes > 0 for peak in ov.hough.accumulate(source).peaks(3))
    with refusals():
        assert_finite(ov.hough.ShapeTemplate(source).find(PICTURE, angles=(0, 10)))


@pytest.mark.parametrize(("detect", "options"), DETECTORS)
def test_options(detect, options):
    random = np.random.default_rng(0)
    for name, count in [*options.items()] * 25:
        value = sorted(pick(random, NUMBERS) for _ in range(2)) if count == 2 else pick(random, NUMBERS)
        with refusals():
            assert_finite(detect(pick(random, [PICTURE, PICTURE > 150, np.tile(PICTURE, (3, 2))]), **{name: value}))


@pytest.mark.parametrize("seed", range(40))
def test_features_of_odd_images(seed):
    image = odd_image(np.random.default_rng(seed))
    for detect in ov.features.sift, ov.features.corners:
        with refusals():
            found = detect(image)
            assert np.isfinite(found.points).all() and np.isfinite(found.descriptors).all()
            assert np.isfinite(ov.features.match(found, found).quality).all()
    with refusals():
        assert ov.features.track([image] * 3).shape[1:] == (3, 2)


def test_odd_features_and_matches():
    random, photo = np.random.default_rng(0), ov.synthetic.render_views(1, size=(320, 240))[0].image
    good = ov.features.corners(photo, 200)
    good = good + good[:150] + good[:199]  # enough for a shortlist
    known, model = ov.features.match(good[:200], good[:200])[:60], ov.Homography(np.eye(3))
    for _ in range(120):
        with refusals():
            odd = odd_copy(random, good)
            options = pick(random, [{}, {"exact": True}, {"radius": pick(random, NUMBERS)}])
            for first, second in (odd, good), (good, odd), (odd, odd):
                pairs = ov.features.match(first, second, **options).pairs
                assert ((pairs >= 0) & (pairs < (len(first), len(second)))).all()
            ov.features.match_guided(odd, good, known, model, 2.0)
        with refusals():
            matches = odd_copy(random, known)
            assert np.isfinite(ov.features.align(photo, photo, matches).x2).all()
            ov.features.match_guided(good, good, matches, model, 2.0)


def test_odd_accumulators_and_models():
    random, image = np.random.default_rng(0), PICTURE[:24, :24]
    spaces = ov.hough.accumulate(PICTURE), ov.hough.slope_intercept_space(PICTURE, [0, 1], np.arange(50))
    model = ov.hough.ImplicitShapeModel.train([PICTURE[10:40, 10:40]], [image], masks=[PICTURE[10:40, 10:40] > 170])
    for _ in range(60):
        with refusals():
            assert len(odd_copy(random, pick(random, spaces)).peaks(2)) <= 2
        with refusals():
            assert odd_copy(random, model).figure_ground(PICTURE, scales=1).shape == PICTURE.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda edges, _: ov.hough.lines(dataclasses.replace(edges, table=edges.table * 4)), "outside their shape"),
        (lambda edges, _: ov.hough.circles(ov.hough.Edges(edges.points, edges.shape)), "float32 with 6 columns"),
        (lambda _, found: dataclasses.replace(found, points=np.zeros((999, 2))), r"points \(999, 2\)"),
        (lambda _, found: ov.features.match(dataclasses.replace(found, points=found.points * np.nan), found), "finite"),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(ov.hough.edges(PICTURE), ov.features.corners(PICTURE))


def test_nearly_equal_points_far_from_the_origin():
    random = np.random.default_rng(0)
    for _ in range(20):
        points = random.uniform(1e5, 1e7) + random.normal(0, 10.0 ** random.integers(-10, -5), (30, 2))
        edges = ov.hough.edges(points)
        assert (edges.table[:, :2] >= 0).all() and (edges.table[:, :2] < edges.shape[::-1]).all()
        assert_finite(ov.hough.circles(points))
