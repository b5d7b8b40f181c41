import pickle

import numpy as np
import pytest

import outvote as ov

TRUTH = np.array([0.5, -2.0, 30.0])


def solve(points):
    return np.linalg.solve(points[..., :1] ** [2, 1, 0], points[..., 1:])[..., 0]


def distance(model, points):
    return model @ (points[:, :1] ** [2, 1, 0]).T - points[:, 1]


def parabola_points(seed=0):
    generator = np.random.default_rng(seed)
    x = generator.uniform(-20, 20, 400)
    y = np.where(
        np.arange(400) < 240, np.polyval(TRUTH, x) + generator.normal(0, 0.5, 400), generator.uniform(0, 300, 400)
    )
    return np.column_stack([x, y])


def family(solver=solve, distance=distance, **options):
    return ov.CustomFamily(solver, distance, sample_size=3, size=3, name="parabola", **options)


@pytest.mark.parametrize("batched", [False, True])
def test_it_is_refined_and_judged_like_any_model(batched):
    points = parabola_points()
    fit = pickle.loads(pickle.dumps(ov.fit(family(batched=batched), points)))
    expected, covariance = np.polyfit(*points[:240].T, 2, cov=True)
    assert fit and fit.sigma == pytest.approx(0.5, rel=0.15)
    assert np.allclose(fit.model.values, expected, atol=np.sqrt(np.diag(covariance)))
    assert np.allclose(np.diag(fit.covariance), np.diag(covariance), rtol=0.3)
    assert np.allclose(fit.residuals, np.abs(distance(fit.model.values, points)))


@pytest.mark.parametrize("method", ["ransac", "lmeds", "magsac++"])
def test_named_methods_take_it(method):
    assert ov.fit(family(), parabola_points(), method=method).inliers[:240].mean() > 0.8


def test_noise_is_refused():
    fit = ov.fit(family(batched=True), np.random.default_rng(0).uniform(size=(300, 2)))
    assert fit.status == "no_model" and "parabola" in fit.reason


def test_two_arrays_and_two_residuals():
    shift = ov.CustomFamily(
        lambda a, b: (b - a)[0],
        lambda t, a, b: a + t - b,
        sample_size=1,
        size=2,
        codimension=2,
        inputs={"a": 2, "b": 2},
    )
    generator = np.random.default_rng(0)
    a, b = generator.uniform(0, 500, (2, 200, 2))
    b[:100] = a[:100] + (7, -3) + generator.normal(0, 0.3, (100, 2))
    fit = ov.fit(shift, a, b)
    assert fit and np.allclose(fit.model.values, (7, -3), atol=0.1) and fit.sigma == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("broken", ["solver", "distance"])
def test_an_exception_reaches_the_caller_and_leaves_no_trace(broken, error):
    def fail(*_):
        raise error("mine")

    with pytest.raises(error, match="mine"):
        ov.fit(family(**{broken: fail}), parabola_points())
    assert ov.fit(family(), parabola_points())


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match="distance must give one value"):
        ov.fit(family(distance=lambda model, points: 0.0), parabola_points())
