import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.reconstruction import reconstruct
from outvote.reconstruction.linking import links, photos
from outvote.reconstruction.mapping import mapper

SIZE, FOCAL = (400, 300), 360


@pytest.fixture(scope="module")
def walk():
    return ov.synthetic.render_views(5, size=SIZE)


def to_truth(model, centers):
    """The similarity that best takes the model's cameras to the true ones."""
    found = np.array([view.center for view in model.views])
    middle, true_middle = found.mean(axis=0), np.mean(centers, axis=0)
    turn = Rotation.align_vectors(centers - true_middle, found - middle)[0]
    scale = np.linalg.norm(centers - true_middle) / np.linalg.norm(found - middle)
    return lambda points: scale * turn.apply(points - middle) + true_middle


def camera_error(model, centers):
    """The worst camera's, as a share of the path's extent."""
    assert model and len(model.views) == len(centers), (model.reason, model.left_out)
    found = to_truth(model, np.array(centers))(np.array([view.center for view in model.views]))
    return np.linalg.norm(found - centers, axis=1).max() / np.linalg.norm(np.ptp(centers, axis=0))


def centers_of(views):
    return [view.center for view in views]


def turned(view, degrees):
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    return turn @ view.rotation, turn @ view.translation


def warped(image, pixels):
    layers = [
        ndimage.map_coordinates(layer, pixels.T[::-1].swapaxes(1, 2), order=1) for layer in image.transpose(2, 0, 1)
    ]
    return np.dstack(layers)


def grid():
    return np.dstack(np.meshgrid(*map(np.arange, SIZE))).astype(float)


def test_cameras_and_surfaces_are_true_without_opencv(walk, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    model = reconstruct([view.image for view in walk])
    assert camera_error(model, centers_of(walk)) < 0.01
    assert model.views[0].camera.matrix[0, 0] == pytest.approx(FOCAL, rel=0.03)
    assert "uncertain" not in model.reason
    view, truth = model.views[2], walk[2]
    assert -view.rotation[1, 1] > 0.9  # y is up
    scale = np.linalg.norm(walk[0].center - walk[4].center) / np.linalg.norm(
        model.views[0].center - model.views[4].center
    )
    vertices = np.concatenate([patch.vertices for patch in model.mesh])
    for points, fewest in ((model.sparse.points, 300), (model.dense.points, 40_000), (vertices, 3000)):
        pixels = view.project(points).round().astype(int)
        inside = ((pixels >= 0) & (pixels < SIZE)).all(axis=1)
        depths, places = scale * view.to_camera(points[inside])[:, 2], tuple(pixels[inside].T[::-1])
        ratios = depths / truth.depth[places]
        assert np.count_nonzero(abs(ratios - 1) < 0.04) > max(fewest, 0.7 * len(ratios))
        # Points may be hidden from this view, but may not float in front of what it sees.
        assert np.mean(depths < 0.9 * ndimage.minimum_filter(truth.depth, 3)[places]) < 0.03
    pixels = view.project(model.dense.points).round().astype(int).clip(0, np.subtract(SIZE, 1))
    assert np.median(abs(truth.image[tuple(pixels.T[::-1])] - model.dense.colors.astype(int))) < 10


def test_distortion_is_estimated_or_given(walk):
    camera = ov.Camera(walk[0].K * [[1.15, 1, 1], [1, 1.15, 1], [1, 1, 1]], (-0.2, 0, 0, 0))
    images = [warped(view.image, ov.Camera(view.K).project(camera.rays(grid()))) for view in walk]
    estimated, given = (reconstruct(images, camera=known, dense=False) for known in (None, camera))
    assert estimated.views[0].camera.distortion[0] == pytest.approx(-0.2, abs=0.03)
    assert given.views[0].camera == camera and "disagree" not in given.reason and "fisheye" not in estimated.reason
    for model in (estimated, given):
        assert camera_error(model, centers_of(walk)) < 0.01
        assert np.median(model.errors(model.views[0])) < 0.3


def test_a_fisheye_is_named_unless_it_is_given():
    views = ov.synthetic.render_views(5, size=(900, 700), focal_length=280)
    camera = ov.Camera.fisheye([[230, 0, 199.5], [0, 230, 149.5], [0, 0, 1]], (0, 0, 0, 0))
    images = [warped(view.image, ov.Camera(view.K).project(camera.rays(grid()))) for view in views]
    estimated, given = (reconstruct(images, camera=known, dense=False) for known in (None, camera))
    assert "fisheye" in estimated.reason and "fisheye" not in given.reason
    assert camera_error(given, centers_of(views)) < 0.002


@pytest.mark.parametrize("focal", [24, 2 * FOCAL])
def test_a_wrong_camera_is_reported(walk, focal):
    model = reconstruct([view.image for view in walk], camera=ov.Camera.pinhole(focal, (199.5, 149.5)), dense=False)
    assert "disagree with the given focal length" in model.reason


def test_a_folder_as_people_have_it(walk, tmp_path):
    for index, view in enumerate(walk):
        image, exif = Image.fromarray(view.image), Image.Exif()
        if index == 1:
            image, exif[ExifTags.Base.Orientation] = image.rotate(90, expand=True), 6
        image = image.resize((520, 390)) if index == 2 else image.crop((40, 30, 360, 270)) if index == 4 else image
        image.save(tmp_path / f"{index}.jpg", exif=exif, quality=95)
    (tmp_path / "broken.jpg").write_bytes(b"not a photo")
    Image.new("RGB", SIZE).save(tmp_path / "black.png")
    model = reconstruct(tmp_path, dense=False)
    assert camera_error(model, centers_of(walk)) < 0.02
    focals = [view.camera.matrix[0, 0] for view in model.views]
    assert focals == pytest.approx(np.array([1, 1, 1.3, 1, 1]) * FOCAL, rel=0.05)
    assert "damaged" in model.left_out["broken.jpg"] and "no matches" in model.left_out["black.png"]
    with pytest.raises(ValueError, match="0.jpg is 400×300 and 2.jpg is 520×390"):
        reconstruct([tmp_path / "0.jpg", tmp_path / "2.jpg"], camera=walk[0].K)


def test_a_turning_camera_gets_no_depth(walk):
    views = ov.synthetic.render_views(size=SIZE, poses=[turned(walk[0], angle) for angle in (0, 8, 16, 24)])
    barrel = ov.Camera(walk[0].K * [[1.15, 1, 1], [1, 1.15, 1], [1, 1, 1]], (-0.25, 0, 0, 0))
    bent = [warped(view.image, ov.Camera(view.K).project(barrel.rays(grid()))) for view in views]  # looks like parallax
    for images in ([view.image for view in views], bent, [walk[0].image] * 3):
        model = reconstruct(images)
        assert model.status == "no_parallax" and "outvote stitch" in model.reason and not model.views


def test_a_stretch_of_turning_is_survived(walk, tmp_path):
    pan = ov.synthetic.render_views(size=SIZE, poses=[turned(walk[0], angle) for angle in (70, 50, 30, 15, 1)])
    model = reconstruct([view.image for view in pan + walk], dense=False)
    assert camera_error(model, centers_of(pan + walk)) < 0.02
    assert not model.views[5].key_frame  # it repeats the last of the pan
    assert len(model.views[0].points) < 20  # it looks away from nearly all that has depth
    turn = Rotation.from_matrix(model.views[0].rotation @ model.views[5].rotation.T)
    assert np.degrees(turn.magnitude()) == pytest.approx(70, abs=1)
    assert ov.export.write_reconstruction(model, tmp_path)


def test_a_motion_that_hides_the_focal_length_is_reported(walk):
    poses = [(walk[0].rotation, walk[0].translation + [0.6 * step, 0, 0]) for step in range(3)]
    images = [view.image for view in ov.synthetic.render_views(size=SIZE, poses=poses)]
    assert "focal length uncertain" in reconstruct(images, dense=False).reason
    assert "focal length" not in reconstruct(images, camera=walk[0].K, dense=False).reason


def test_a_short_walk_straight_ahead_shows_depth(walk):
    poses = [(walk[0].rotation, walk[0].translation - (0, 0, 0.3 * step)) for step in range(6)]
    views = ov.synthetic.render_views(size=SIZE, poses=poses)
    model = reconstruct([view.image for view in views], camera=walk[0].K, dense=False)
    steps = np.diff([model.views[0].to_camera(view.center) for view in model.views], axis=0)
    np.testing.assert_allclose(steps / steps[:, 2].mean(), [[0, 0, 1]] * 5, atol=0.1)


def test_a_flat_scene_is_survived():
    noise = np.random.default_rng(0).normal(size=(3, 900, 900))
    poster = sum(size * ndimage.gaussian_filter(layer, size) for size, layer in zip((2, 4, 8), noise, strict=True))
    poster = np.dstack([np.clip(128 + 110 * poster, 0, 255).astype(np.uint8)] * 3)
    centers = np.array([[450 + 70 * step, 450 + 25 * step**2, -450 + 15 * step] for step in range(-2, 3)], float)
    images = []
    for center in centers:
        turn = Rotation.align_vectors([[450, 470, 0] - center, [1, 0, 0]], [[0, 0, 1], [1, 0, 0]], [np.inf, 1])[0]
        rays = ov.Camera.pinhole(FOCAL, (199.5, 149.5)).rays(grid()) @ turn.as_matrix().T
        images.append(warped(poster, center[:2] - rays[..., :2] / rays[..., 2:] * center[2]))
    model = reconstruct(images, dense=False)
    assert camera_error(model, centers) < 0.02
    spread = np.linalg.svd(model.sparse.points - model.sparse.points.mean(axis=0), compute_uv=False)
    assert spread[2] < 0.02 * spread[0]
    assert not reconstruct(images[:2], dense=False)  # two motions would fit


def test_every_frame_of_a_video_is_placed(tmp_path):
    cv2 = pytest.importorskip("cv2")
    views = ov.synthetic.render_views(16, size=(320, 240), step=1.0)
    video = cv2.VideoWriter(str(tmp_path / "walk.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (320, 240))
    for view in views:
        video.write(view.image[..., ::-1].copy())
    video.release()
    model = reconstruct(tmp_path / "walk.avi", dense=False)
    assert camera_error(model, centers_of(views)) < 0.03
    assert 2 < sum(view.key_frame for view in model.views) <= 8
    ov.export.write_reconstruction(model, tmp_path, splat=tmp_path / "walk.avi")
    assert sorted(path.name for path in (tmp_path / "splat" / "images").iterdir()) == [
        view.name for view in model.views
    ]


def test_unrelated_and_too_few_images():
    images = np.random.default_rng(0).integers(0, 255, (3, 200, 200), np.uint8)
    assert reconstruct(images).status == "no_model"
    with pytest.raises(ValueError, match="two images or more, not 1"):
        reconstruct(images[:1])


def test_resuming_computes_only_what_is_missing(walk, tmp_path, monkeypatch):
    images, linked, detected = [view.image for view in walk[:4]], [], []
    link, detect = links._link, photos._detect
    monkeypatch.setattr(links, "_link", lambda pair: linked.append(pair) or link(pair))
    monkeypatch.setattr(photos, "_detect", lambda image: detected.append(1) or detect(image))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(mapper, "Lenses", lambda *_: 1 / 0)
        reconstruct(images, cache=tmp_path)
    resumed = reconstruct(images, dense=False, cache=tmp_path)
    assert (sum(detected), len(linked)) == (4, 6)
    changed = reconstruct([*images[:3], walk[4].image], dense=False, cache=tmp_path)
    assert (sum(detected), len(linked)) == (5, 9)
    assert camera_error(changed, centers_of([*walk[:3], walk[4]])) < 0.01
    with ThreadPoolExecutor(2) as executor:
        fresh = reconstruct(images, dense=False, executor=executor)
    np.testing.assert_allclose(resumed.sparse.points, fresh.sparse.points)
