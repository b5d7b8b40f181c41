import numpy as np
import pytest
from labels import agreement

import outvote as ov
from outvote import synthetic
from outvote.fitting.tracks.windows import Windows


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options",
    [{}, {"bodies": 0}, {"bodies": 4, "count": 600}, {"zoom": 1.5}, {"noise": 0}, {"outliers": 0.15}, {"frames": 3}],
    ids=str,
)
def test_finds_the_motions(options, seed):
    scene = synthetic.tracks(seed=seed, **options)
    result = ov.segment_tracks(scene.tracks)
    assert len(result) == scene.labels.max() + 1
    assert agreement(scene.labels, result.labels) > 0.95


@pytest.mark.parametrize(
    "options",
    [{"lifetime": 14, "count": 600}, {"count": 2500}, {"frames": 2}, {"frames": 60, "lifetime": 15, "count": 1500}],
    ids=str,
)
def test_partial_many_short_and_passing_tracks(options):
    scene = synthetic.tracks(noise=0.05, outliers=0, **options)
    assert agreement(scene.labels, ov.segment_tracks(scene.tracks).labels) > 0.93


def test_tracks_with_gaps():
    scene = synthetic.tracks(noise=0.1)
    scene.tracks[np.random.default_rng(0).random(scene.tracks.shape[:2]) < 0.1] = np.nan
    assert agreement(scene.labels, ov.segment_tracks(scene.tracks).labels) > 0.93


def test_rigidity_is_the_noise_for_one_body_and_far_more_for_another():
    scene = synthetic.tracks(noise=0.1, outliers=0, zoom=1.3)
    background, body = (np.flatnonzero(scene.labels == label) for label in (0, 1))
    windows = Windows(scene.tracks)
    # A change between two views has twice the variance of one.
    assert np.sqrt(windows.errors(background, background).mean() / 2) == pytest.approx(0.1, rel=0.5)
    assert np.sqrt(np.median(windows.errors(background, body))) > 2


def test_each_motion_gets_the_model_that_it_shows():
    deep = synthetic.tracks(bodies=0, outliers=0)
    result = ov.segment_tracks(deep.tracks)
    assert (type(result.fits[0].model), result.frames) == (ov.Trifocal, ((0, 9, 19),))
    assert result.fits[0].sigma == pytest.approx(0.3, rel=0.2)
    generator = np.random.default_rng(0)
    zooming = deep.tracks[:, :1] * np.linspace(1, 1.3, 20)[:, None] + generator.normal(0, 0.3, deep.tracks.shape)
    assert [type(fit.model) for fit in ov.segment_tracks(zooming).fits] == [ov.HomographyPair]


@pytest.mark.parametrize(
    "tracks",
    [
        np.random.default_rng(0).uniform(0, 700, (200, 12, 2)),
        np.full((30, 5, 2), np.nan),
        np.ones((30, 5, 2)),
        np.ones((3, 5, 2)),
        np.empty((0, 5, 2)),
    ],
)
def test_poor_tracks_have_no_motion(tracks):
    result = ov.segment_tracks(tracks)
    assert not result
    assert np.array_equal(result.labels, np.full(len(tracks), -1))


@pytest.mark.parametrize("shape", [(10, 2), (10, 1, 2), (10, 5, 3)])
def test_a_wrong_shape_is_named(shape):
    with pytest.raises(ValueError, match="tracks must have shape"):
        ov.segment_tracks(np.ones(shape))
