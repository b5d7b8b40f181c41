import itertools

import numpy as np
import pytest
from known_scenes import MIDDLE, Capture, looking, ring
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.reconstruction.adjustment import parts
from outvote.reconstruction.linking.exif import Tags
from outvote.reconstruction.linking.track_table import TrackTable
from outvote.reconstruction.mapping import averaging, search
from outvote.reconstruction.mapping.lenses import Lenses
from outvote.reconstruction.mapping.refinement import adjust_globally
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.mapping.validation import check
from outvote.reconstruction.packing import pack, unpack


def focals_of(model):
    return np.array([view.camera.matrix[0, 0] for view in model.views])


def walk(focals, seed=0, **options):
    """Tourists before a facade with some depth."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform((-8, 0, 12), (8, 3, 20), (len(focals), 3))
    poses = [looking(center, rng.normal((0, 3, 0), 1)) for center in centers]
    return Capture(poses, focals, rng.uniform((-8, -1, -3), (8, 8, 1), (500, 3)), **options)


def true_scene(capture):
    links = capture.link(itertools.combinations(range(len(capture.poses)), 2))
    scene = Scene(
        TrackTable.of(capture.photos, links), Lenses(capture.photos, ov.Camera.pinhole(capture.focals[0], MIDDLE))
    )
    for view, pose in enumerate(capture.poses):
        scene.place(view, *pose)
    scene.triangulate(scene.tracks)
    return scene, links


@pytest.mark.parametrize(("distance", "focal"), [(2.5, 350), (20, 5000)])
def test_a_ring_calibrates_a_wide_lens_and_a_long_one(distance, focal):
    capture = ring(30, distance, focal)
    model = capture.build()
    assert model and len(model.views) == 30 and capture.worst_turn(model) < 0.7
    assert len(set(focals_of(model))) == 1 and focals_of(model)[0] == pytest.approx(focal, rel=0.03)


@pytest.mark.parametrize(
    "zooms", [[1, 1, 1.3, 1.3, 1, 1.3, 1], [1, 1, 1, 1, 1, 1.5, 1], [0.8, 2.9, 1.1, 1.9, 0.7, 1.4, 2.3]]
)
def test_zoomed_photos_get_their_own_focal_lengths(zooms):
    capture = walk(800 * np.array(zooms))
    model = capture.build()
    assert model and capture.worst_turn(model) < 0.15
    assert focals_of(model) == pytest.approx(capture.focals, rel=0.02)
    assert zooms.count(1) < 6 or len(set(focals_of(model))) == 2


@pytest.mark.parametrize("factor", [0.3, 1, 10])
def test_the_images_overrule_exif(factor):
    model = walk([800] * 5, tags=[Tags("one lens", 0.8 * factor)] * 5).build()
    assert focals_of(model) == pytest.approx(800, rel=0.01)
    assert ("overrule EXIF" in model.reason) == (factor != 1)


def test_a_second_group_is_built_and_a_small_one_named():
    capture = walk([800] * 11)
    for first, count in ((100, 5), (200, 3)):
        other = walk([800] * count, first, first=first)
        capture.photos, capture.seen = capture.photos + other.photos, capture.seen + other.seen
    model = unpack(pack(capture.build()), None)
    assert [len(each.views) for each in (model, *model.others)] == [11, 5]
    assert "models of their own: 5 images" in model.reason and "1 separate group is left out" in model.reason
    assert "which is model 2" in model.left_out["100.jpg"] and "group of 3 images." in model.left_out["202.jpg"]


@pytest.mark.parametrize("seed", range(3))
def test_a_ring_whose_ends_miss_each_other_is_closed(seed):
    """Through so long a lens, the turn from view to view is loosely determined until the loop holds it."""
    capture = ring(30, 32, 8000, noise=0.3, first=100 * seed)
    model = capture.build()
    assert model and len(model.views) == 30 and capture.worst_turn(model) < 0.7


def test_the_check_finds_the_seam_of_a_ring_and_averaging_closes_it():
    capture = ring(24, 4, 900)
    scene, links = true_scene(capture)
    adjust_globally(scene)
    best = scene.poses[:, :, :3].copy()
    assert check(scene, links).fits_well
    for view in range(24):  # each step errs too little to show, but all together do
        scene.poses[view, :, :3] = scene.poses[view, :, :3] @ Rotation.from_euler("z", view / 5, True).as_matrix()
    verdict = check(scene, links)
    assert not verdict and verdict.disputed.argmax() in (0, 23) and verdict.disputed[12] == 0
    candidate = search.Candidate(scene, 0.0, verdict)
    assert search._without_misplaced_views(candidate, links) is candidate  # cutting the ring would hide the fault
    closed = averaging.global_start(scene, averaging.Rotations.of(scene, links))
    offsets = Rotation.from_matrix(closed.poses[:, :, :3].swapaxes(1, 2) @ best)
    assert check(closed, links).fits_well and np.degrees((offsets * offsets[0].inv()).magnitude()).max() < 0.1


def test_one_misplaced_view_is_left_out():
    scene, links = true_scene(walk([800] * 8))
    scene.poses[3] = Rotation.from_euler("z", 4, True).as_matrix() @ scene.poses[3]
    mended = search._without_misplaced_views(search.Candidate(scene, 0.0, check(scene, links)), links)
    assert mended.removed == (3,) and mended.check and mended.scene.placed.sum() == 7


def test_a_model_that_contradicts_its_images_is_not_ok():
    model = walk([800] * 6).build(ov.Camera.pinhole(60, MIDDLE))
    assert model.status == "inconsistent" and "contradicts the matches" in model.reason


def test_a_view_that_sees_too_few_points_is_placed_by_its_links():
    capture = walk([800] * 6)
    shown = [np.arange(500) < 300] * 5 + [np.arange(500) >= 300]
    for view in (0, 1):  # each shares other points with the last view, so that none has a third observation
        shown[view] = shown[view] | (shown[5] & (np.arange(500) % 2 == view))
    for view, mask in enumerate(shown):
        kept = mask[capture.seen[view]]
        capture.photos[view], capture.seen[view] = capture.photos[view].keeping(kept), capture.seen[view][kept]
    model = capture.build(ov.Camera.pinhole(800, MIDDLE))
    centers = np.array([view.center for view in model.views])
    similarity = ov.fit(ov.Similarity, centers[:5], capture.centers[:5], method="least_squares").model
    assert len(centers) == 6 and np.linalg.norm(similarity(centers[5]) - capture.centers[5]) < 0.1


def test_rotation_averaging_outvotes_false_edges():
    rng, truth = np.random.default_rng(0), Rotation.random(30, 0)
    edges = np.array([(a, (a + step) % 30) for a in range(30) for step in (1, 2, 3, 4)])
    turns = (
        Rotation.from_rotvec(rng.normal(0, 0.005, (120, 3))) * truth[edges[:, 1]] * truth[edges[:, 0]].inv()
    ).as_matrix()
    turns[::9] = Rotation.random(14, 1).as_matrix()
    found = Rotation.from_matrix(
        averaging.average_rotations(edges, turns, 1 + (np.arange(120) % 9 > 0) * rng.random(120))
    )
    assert (found * truth[0] * truth.inv()).magnitude().max() < 0.02


def test_threads_do_not_change_the_model(monkeypatch):
    capture = walk([800] * 5)
    whole = capture.build()
    monkeypatch.setattr(parts, "SMALLEST_PART", 700)
    one, three = capture.build(workers=1), capture.build(workers=3)
    np.testing.assert_array_equal(one.sparse.points, three.sparse.points)
    np.testing.assert_allclose(one.sparse.points, whole.sparse.points, atol=1e-5)
