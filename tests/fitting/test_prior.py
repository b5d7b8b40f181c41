import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from situations import epipolar_distances

import outvote as ov
from outvote.synthetic.scene import corrupt
from outvote.synthetic.two_views import IMAGE, INTRINSICS


def frame_of_sequence(time, count=60, outliers=0.4):
    """The second camera turns and moves a little in each frame."""
    generator = np.random.default_rng(time)
    points = generator.uniform((-2, -1.5, 4), (2, 1.5, 10), (count, 3))
    moved = Rotation.from_rotvec([0.02 + 1e-4 * time, -0.1, 0]).apply(points) + (1, 5e-4 * time, 0.2)
    views = [(p @ INTRINSICS.T)[:, :2] / p[:, 2:] for p in (points, moved)]
    return corrupt(generator, None, views, [IMAGE, IMAGE], outliers, 0.5)


def error(fit, scene):
    return np.sqrt(np.mean(epipolar_distances(fit.model, *scene.exact) ** 2))


def test_tracking_a_sequence_beats_fitting_each_frame():
    last, rows = ov.fit(ov.Fundamental, *frame_of_sequence(0).data), []
    for time in range(1, 30):
        scene = frame_of_sequence(time)
        alone = ov.fit(ov.Fundamental, *scene.data)
        last = ov.fit(ov.Fundamental, *scene.data, prior=ov.Prior(last, drift=0.2))
        assert last
        rows.append([error(last, scene), error(alone, scene), last.iterations, alone.iterations])
    tracked, alone, tracked_samples, alone_samples = np.mean(rows, axis=0)
    assert tracked < 0.85 * alone
    assert tracked_samples < alone_samples / 3


@pytest.mark.parametrize("method", ["auto", "mapsac"])
def test_a_plainly_wrong_prior_is_overruled(method):
    wrong, scene = ov.fit(ov.Fundamental, *ov.synthetic.fundamental().data), frame_of_sequence(1, 200)
    fit = ov.fit(ov.Fundamental, *scene.data, prior=wrong, method=method, polish=True)
    assert fit and error(fit, scene) < 0.5
    assert "set aside" in fit.reason


def test_fewer_points_than_a_sample_update_the_prior():
    before, scene = ov.fit(ov.Fundamental, *frame_of_sequence(0, 300).data), frame_of_sequence(300, outliers=0)
    fit = ov.fit(ov.Fundamental, *(x[:6] for x in scene.data), prior=ov.Prior(before, drift=4.0))
    assert fit.status == "unverified" and "prior" in fit.reason
    assert error(fit, scene) < error(before, scene) / 2


def test_two_equal_halves_give_the_fit_of_the_whole():
    (points,) = ov.synthetic.plane(400, outliers=0).data
    first, whole = ov.fit(ov.Plane, points[:200], sigma=1.0), ov.fit(ov.Plane, points, sigma=1.0)
    flipped = ov.Prior(ov.Plane(-first.model.normal, -first.model.offset), first.covariance)
    for prior in (first, flipped):
        both = ov.fit(ov.Plane, points[200:], prior=prior, sigma=1.0)
        assert np.allclose(both.model.parameters, whole.model.parameters, atol=0.6 * np.sqrt(np.diag(whole.covariance)))
        assert np.allclose(np.diag(both.covariance), np.diag(whole.covariance), rtol=0.15)


def test_mapsac_lets_the_prior_choose_between_equal_structures():
    scenes = [ov.synthetic.line(100, outliers=0, seed=seed) for seed in (1, 2)]
    points = np.vstack([scenes[0].data[0], scenes[1].data[0]])
    for index, scene in enumerate(scenes):
        prior = ov.Prior(ov.fit(ov.Line, *scene.data), drift=1.0)
        fit = ov.fit(ov.Line, points, prior=prior, method="mapsac", threshold=2.0)
        assert fit.inliers.reshape(2, -1)[index].mean() > 0.8


def test_a_prior_of_another_kind_is_refused():
    line = ov.fit(ov.Line, *ov.synthetic.line().data)
    with pytest.raises(ValueError, match="prior"):
        ov.fit(ov.Plane, *ov.synthetic.plane().data, prior=line)
    with pytest.raises(ValueError, match="covariance"):
        ov.Prior(line.model)


def test_mapsac_tells_a_shift_from_its_opposite():
    generator = np.random.default_rng(0)
    x1 = generator.uniform(0, 500, (100, 2))
    x2 = x1 + np.where(np.arange(100)[:, None] < 49, 30, -30) + generator.normal(0, 0.3, (100, 2))
    prior = ov.Prior(ov.fit(ov.Translation, x1[:49], x2[:49]), drift=1.0)
    assert ov.fit(ov.Translation, x1, x2, method="mapsac", threshold=2.0, prior=prior).inliers[:49].all()
