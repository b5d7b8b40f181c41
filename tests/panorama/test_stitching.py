import itertools

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.panorama import alignment, stitching
from outvote.panorama.cropping import largest_rectangle
from outvote.synthetic.raycasting import look_at
from outvote.viewgraph.graph import Link, ViewGraph

SIZE = 400, 300
GRID = np.stack(np.meshgrid(np.linspace(0, 399, 30), np.linspace(0, 299, 30)), axis=-1).reshape(-1, 2)


def turning(angles, focal_length=360):
    """Photos for (yaw, pitch, roll) from one place, and the matrices from their pixels to directions."""
    level, center = look_at(np.zeros(3), np.array([0, 1.0, 0]))[0], np.array([0.5, -8, 2.5])
    rotations = Rotation.from_euler("YXZ", angles, degrees=True).inv().as_matrix() @ level
    views = ov.synthetic.render_views(size=SIZE, poses=[(r, -r @ center) for r in rotations], focal_length=focal_length)
    return [view.image for view in views], [np.linalg.inv(view.K @ view.rotation) for view in views]


@pytest.fixture(scope="module")
def poster():
    return ov.synthetic.render_views(1, size=(1000, 700))[0].image


def cut(poster, matrices):
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    return [cv2.warpPerspective(poster, np.array(matrix, float), SIZE, flags=flags) for matrix in matrices]


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def misalignment(panorama, matrices):
    """How far apart the panorama puts one point of two photos, for the worst tenth of the worst pair."""
    worst = []
    for i, j in itertools.combinations(range(len(matrices)), 2):
        carried = np.column_stack([GRID, np.ones(len(GRID))]) @ np.linalg.solve(matrices[j], matrices[i]).T
        there = carried[:, :2] / carried[:, 2:]
        if (seen := (carried[:, 2] > 0) & np.all((there > 0) & (there < SIZE), axis=1)).sum() > 30:
            gaps = panorama.locate(f"image {i}", GRID[seen]) - panorama.locate(f"image {j}", there[seen])
            worst.append(np.quantile(np.linalg.norm(gaps, axis=1), 0.9))
    return max(worst)


def test_a_full_turn_closes_and_is_level():
    yaws = np.random.default_rng(0).permutation(np.arange(0, 360, 36))
    images, matrices = turning([(yaw, -8 + 3 * np.sin(yaw), 0) for yaw in yaws])
    panorama = ov.panorama.stitch(images)
    assert panorama.kind == "rotation" and not panorama.left_out
    assert panorama.image.shape[1] == pytest.approx(2 * np.pi * 360, rel=0.005)
    assert misalignment(panorama, matrices) < 0.7
    horizon = [(199.5, -(m[2] @ (199.5, 0, 1)) / m[2, 1]) for m in matrices]
    assert np.ptp([panorama.locate(f"image {i}", point)[1] for i, point in enumerate(horizon)]) < 3
    assert panorama.mask[len(panorama.mask) // 2].all()


def test_photos_may_lie_on_their_side_or_look_at_the_ground():
    images, matrices = turning([(0, -10, 0), (30, -15, 90), (-30, -10, 5), (0, -45, 0), (20, -80, 0)], 300)
    panorama = ov.panorama.stitch(images)
    assert panorama.kind == "rotation" and not panorama.left_out
    assert panorama.mask[-1].all()  # the pole
    assert misalignment(panorama, matrices[:4]) < 1


def test_a_scan_is_restored_despite_exposure(poster):
    matrices = [shift(x, y) for x in (0, 290, 600) for y in (200, 400)]
    gains = 0.8, 1.0, 0.7, 0.9, 0.75, 1.0
    panorama = ov.panorama.stitch([np.uint8(i * g) for i, g in zip(cut(poster, matrices), gains, strict=True)])
    assert panorama.kind == "affine" and panorama.image.shape == pytest.approx((500, 1000, 3), abs=1)
    assert misalignment(panorama, matrices) < 0.3
    difference = panorama.image[2:497, 2:997] - poster[202:697, 2:997] * np.prod(gains) ** (1 / 6)
    assert abs(cv2.blur(difference, (15, 15))).max() < 5


def test_a_flat_scene_from_several_places(poster):
    tilts = (4e-4, 0), (0, -4e-4), (-3e-4, 3e-4)
    matrices = [shift(100 + 190 * i, 220) @ [[1, 0, 0], [0, 1, 0], [*tilt, 1]] for i, tilt in enumerate(tilts)]
    panorama = ov.panorama.stitch(cut(poster, matrices))
    assert panorama.kind == "flat" and misalignment(panorama, matrices) < 0.7


def test_lens_distortion_is_found():
    images, _ = turning([(yaw, -10, 0) for yaw in (-30, 0, 30)])
    offsets = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1) - (199.5, 149.5)
    ideal = offsets / (1 + 0.06 * np.sum(offsets**2, axis=2, keepdims=True) / 250**2) + (199.5, 149.5)
    panorama = ov.panorama.stitch([cv2.remap(image, np.float32(ideal), None, cv2.INTER_CUBIC) for image in images])
    assert panorama.kind == "rotation" and panorama._canvas.distortion == pytest.approx(0.06, abs=0.01)


@pytest.mark.parametrize("left", [270, 300, 330])
def test_a_passer_by_is_whole_or_absent(poster, left):
    first, second = cut(poster, [shift(100, 300), shift(330, 300)])
    first[120:180, left : left + 30] = 0, 255, 0
    image = ov.panorama.stitch([first, second]).image
    greenness = np.mean(image[122:178, left + 2 : left + 28] @ [-1, 1, -1] > 200)
    ghost = abs(image[122:178, left + 2 : left + 28] - poster[422:478, left + 102 : left + 128].astype(float)).mean()
    assert greenness == 1 or ghost < 8


def test_strays_and_damaged_files_are_named(poster, tmp_path):
    stray = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8), (0, 0), 1.5)
    for name, image in zip("abc", [stray, *cut(poster, [shift(100, 300), shift(330, 300)])], strict=True):
        ov.io.write_image(tmp_path / f"{name}.png", image)
    (tmp_path / "d.png").write_bytes(b"no picture")
    panorama = ov.panorama.stitch(tmp_path, scale=0.8, crop=True)
    assert panorama.used == (str(tmp_path / "b.png"), str(tmp_path / "c.png"))
    assert "overlaps no" in panorama.left_out[str(tmp_path / "a.png")]
    assert "damaged" in panorama.left_out[str(tmp_path / "d.png")]
    assert panorama.mask.all() and panorama.mask.shape == pytest.approx((240, 504), abs=2)
    assert panorama.locate(tmp_path / "c.png", [(200, 150)])[0] == pytest.approx((344, 120), abs=1.5)
    assert "no two" in ov.panorama.stitch([stray, poster]).reason


def test_an_absurd_canvas_is_refused(poster, monkeypatch):
    monkeypatch.setattr(stitching, "draw", None)
    for last, message in (70, "endless"), (56, "times the photos"):
        images, _ = turning([(yaw, -10, 0) for yaw in np.linspace(-last, last, 5)])
        panorama = ov.panorama.stitch(images, kind="flat")
        assert not panorama and message in panorama.reason
    monkeypatch.setattr(stitching, "LONGEST_SIDE", 500)
    assert "factor of 1.3" in ov.panorama.stitch(cut(poster, [shift(100, 300), shift(330, 300)])).reason


def test_a_false_link_is_outvoted():
    points, places = np.random.default_rng(0).uniform(-0.3, 0.3, (50, 2)), np.arange(5) * 0.3
    offsets = {(i, j): places[i] - places[j] for i, j in itertools.combinations(range(5), 2) if j - i < 3}
    rows = np.column_stack([np.arange(50)] * 2)
    links = {pair: Link((points, points + (x, 0)), rows, shift(x, 0), True) for pair, x in offsets.items()}
    links[0, 4] = Link((points, points + (0.1, 0)), rows[:40], shift(0.1, 0), True)
    aligned, _ = alignment.align(ViewGraph(5, links), None)
    assert aligned.placements[:, 0, 2] == pytest.approx(places - 0.6, abs=1e-4)


def test_the_crop_is_the_largest():
    for mask in np.random.default_rng(0).random((20, 6, 7)) < 0.8:
        spans = [[slice(*ends) for ends in itertools.combinations(range(size + 1), 2)] for size in mask.shape]
        best = max(mask[box].size for box in itertools.product(*spans) if mask[box].all())
        assert mask[largest_rectangle(mask)].all() and mask[largest_rectangle(mask)].size == best


def test_bad_arguments_are_named(poster):
    for images, options, message in (
        ([poster], {}, "two readable"),
        ([poster, np.zeros(3)], {}, r"images\[1\]"),
        ([poster, "missing.jpg"], {}, "missing.jpg"),
        ([poster] * 2, {"kind": "round"}, "kind"),
        ([poster] * 2, {"scale": 0}, "scale"),
    ):
        with pytest.raises((ValueError, OSError), match=message):
            ov.panorama.stitch(images, **options)


def test_a_video_gives_a_few_of_its_frames(poster, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "pan.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 25, SIZE)
    for frame in cut(poster, [shift(10 * step, 300) for step in range(41)]):
        writer.write(frame)
    writer.release()
    panorama = ov.panorama.stitch(tmp_path / "pan.avi")
    assert len(panorama.used) < 8 and panorama.image.shape == pytest.approx((300, 800, 3), abs=2)
