"""Neither a clock nor the way that arrays are stored changes a result."""

import pickle

import numpy as np
import pytest

import outvote as ov

SCENES = [ov.synthetic.line, ov.synthetic.plane, ov.synthetic.circle, ov.synthetic.homography, ov.synthetic.affine]
SCENES += [ov.synthetic.fundamental, ov.synthetic.relative_pose, ov.synthetic.absolute_pose]


def described(fit):
    numbers = fit.status, fit.reason, fit.threshold, fit.iterations, fit.confidence, fit.residuals.tobytes()
    return numbers, fit.model, fit.twin, None if fit.model is None else fit.covariance.tobytes()


@pytest.mark.parametrize("make", SCENES)
@pytest.mark.parametrize("options", [{}, {"threshold": 2.0}, {"max_iterations": 40}, {"quality": np.arange(200.0)}])
def test_a_distant_time_limit_changes_no_bit(make, options):
    for seed, outliers in enumerate([0.0, 0.3, 0.6, 1.0]):
        scene = make(200, outliers=outliers, seed=seed)
        unlimited, limited = (ov.fit(scene.family, *scene.data, **options, time_limit=limit) for limit in (None, 1e9))
        assert described(unlimited) == described(limited)


def test_that_holds_for_degenerate_data_too():
    for seed in range(10):
        data = ov.synthetic.homography(200, outliers=0.3, seed=seed).data
        unlimited, limited = (ov.fit(ov.Fundamental, *data, time_limit=limit) for limit in (None, 1e9))
        assert unlimited.status == "degenerate" and described(unlimited) == described(limited)


def unaligned(array):
    packed = np.zeros(len(array), [("tag", "u1"), ("point", "f8", 2)])
    packed["point"] = array
    return packed["point"]


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize(
    "store",
    [np.asfortranarray, unaligned, read_only, lambda a: a[::-1].copy()[::-1], lambda a: a.astype(">f8"), np.ma.array],
)
def test_how_an_array_is_stored_changes_no_bit(store):
    data = ov.synthetic.homography(100, outliers=0.4).data
    assert described(ov.fit(ov.Homography, *map(store, data))) == described(ov.fit(ov.Homography, *data))


def test_a_fit_whose_reason_is_unread_pickles_whole():
    data = ov.synthetic.homography(1200, outliers=0.0, noise=0.0).data
    fit = pickle.loads(pickle.dumps(ov.fit(ov.Homography, *data)))
    assert fit.reason == "The homography fits 1,200 of 1,200 matches, which chance does not explain."


@pytest.mark.parametrize("make", SCENES)
def test_a_fitted_model_is_frozen_and_like_one_made_by_hand(make):
    scene = make(100)
    model = ov.fit(scene.family, *scene.data).model
    by_hand = type(model)(**vars(model))
    assert model == by_hand and list(map(type, vars(model).values())) == list(map(type, vars(by_hand).values()))
    assert not any(value.flags.writeable for value in vars(model).values() if isinstance(value, np.ndarray))
