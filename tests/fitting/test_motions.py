import numpy as np
import pytest
from labels import agreement

import outvote as ov
from outvote import synthetic
from outvote.fitting.tracks.reprojection import reproject
from outvote.fitting.tracks.video import Video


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


@pytest.mark.parametrize("seed", range(3))
def test_wrong_tracks_stay_out_even_if_they_are_nearly_half(seed):
    scene = synthetic.tracks(outliers=0.45, seed=seed)
    assert agreement(scene.labels, ov.segment_tracks(scene.tracks).labels) > 0.95


def test_tracks_with_gaps():
    scene = synthetic.tracks(noise=0.1)
    scene.tracks[np.random.default_rng(0).random(scene.tracks.shape[:2]) < 0.1] = np.nan
    assert agreement(scene.labels, ov.segment_tracks(scene.tracks).labels) > 0.93


def test_the_reprojection_error_is_the_noise_for_one_body_and_far_more_for_another():
    scene = synthetic.tracks(noise=0.1, outliers=0, zoom=1.3)
    background, body = (np.flatnonzero(scene.labels == label) for label in (0, 1))
    video = Video((scene.tracks - (512, 384)) / 1024)
    video.zooms = True
    motion = video.fit(background, thorough=True)
    own, other = (1024 * np.sqrt(reproject(video.tracks, rows, motion)[0]) for rows in (background, body))
    # A step between two views has twice the variance of one.
    assert np.sqrt(np.mean(own**2) / 2) == pytest.approx(0.1, rel=0.2)
    assert np.median(other) > 2


def street(car_speed, seed):
    """A camera drives between two walls at unit speed, behind a car. The tracks come with their labels."""
    generator, times = np.random.default_rng(seed), np.linspace(0, 6, 16)
    walls = generator.uniform((6, -4, 16), (9, 1.5, 50), (300, 3)) * np.resize([[1, 1, 1], [-1, 1, 1]], (300, 3))
    points, labels = (
        np.vstack([walls, generator.uniform((2, 0, 11), (4, 1.5, 13), (50, 3))]),
        np.repeat([0, 1], [300, 50]),
    )
    depths = points[:, 2:] + (car_speed * labels[:, None] - 1) * times
    return 700 * points[:, None, :2] / depths[..., None] + generator.normal(0, 0.15, (350, 16, 2)), labels


@pytest.mark.parametrize("seed", range(3))
def test_a_car_that_pulls_away_would_have_to_be_behind_the_camera(seed):
    tracks, labels = street(1.5, seed)
    assert agreement(labels, ov.segment_tracks(tracks).labels) > 0.97
    assert len(ov.segment_tracks(street(0, seed)[0])) == 1  # it is parked


@pytest.mark.parametrize("zoom", [0.6, 2.5])
def test_a_strong_zoom_is_one_motion(zoom):
    assert len(ov.segment_tracks(synthetic.tracks(bodies=0, zoom=zoom, noise=0.15, seed=1).tracks)) == 1


@pytest.mark.parametrize("change", [lambda x: x / 1024, lambda x: x + 5e4, np.rint, lambda x: x * (0.9, 1)])
def test_units_rounding_and_oblong_pixels_do_not_matter(change):
    scene = synthetic.tracks()
    assert agreement(scene.labels, ov.segment_tracks(change(scene.tracks)).labels) > 0.95


def test_placeholders_for_unseen_points_are_ignored():
    scene = synthetic.tracks(outliers=0)
    scene.tracks[::10, -3:] = -99999
    assert agreement(scene.labels, ov.segment_tracks(scene.tracks).labels) > 0.95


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
