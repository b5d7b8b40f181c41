import itertools
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.panorama import stitching
from outvote.panorama.consistency import verify_loops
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
    sphere = {each.tag.split("}")[1]: each.text for each in ElementTree.fromstring(panorama.xmp)[0][0]}
    assert sphere.pop("ProjectionType") == "equirectangular" and sphere.pop("UsePanoramaViewer") == "True"
    sphere = {name.removesuffix("Pixels"): int(value) for name, value in sphere.items()}
    assert (sphere["CroppedAreaImageHeight"], sphere["CroppedAreaImageWidth"]) == panorama.mask.shape
    assert sphere["FullPanoWidth"] == 2 * sphere["FullPanoHeight"] == panorama.mask.shape[1]
    equator = sphere["CroppedAreaTop"] + panorama.locate("image 0", horizon[0])[1] + 0.5
    assert equator == pytest.approx(sphere["FullPanoHeight"] / 2, abs=3)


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
    assert panorama.kind == "translation" and panorama.image.shape == pytest.approx((500, 1000, 3), abs=1)
    assert misalignment(panorama, matrices) < 0.3
    difference = panorama.image[2:497, 2:997] - poster[202:697, 2:997] * np.prod(gains) ** (1 / 6)
    assert abs(cv2.blur(difference, (15, 15))).max() < 5


def test_a_flat_scene_from_several_places(poster):
    tilts = (4e-4, 0), (0, -4e-4), (-3e-4, 3e-4)
    matrices = [shift(100 + 190 * i, 220) @ [[1, 0, 0], [0, 1, 0], [*tilt, 1]] for i, tilt in enumerate(tilts)]
    panorama = ov.panorama.stitch(cut(poster, matrices))
    assert panorama.xmp is None and panorama.kind == "flat" and misalignment(panorama, matrices) < 0.7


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


def strip(places, steps, false_matches):
    """A graph of shifts between photos up to so many `steps` apart, and a false one between the ends."""
    points, rows = np.random.default_rng(0).uniform(-0.3, 0.3, (50, 2)), np.column_stack([np.arange(50)] * 2)
    offsets = {(i, j): places[i] - places[j] for i, j in itertools.combinations(range(5), 2) if j - i <= steps}
    links = {pair: Link((points, points + (x, 0)), rows, shift(x, 0), True) for pair, x in offsets.items()}
    links[0, 4] = Link((points, points + (-0.1, 0.2)), rows[:false_matches], shift(-0.1, 0.2), True)
    return ViewGraph(5, links)


@pytest.mark.parametrize(("steps", "false_matches"), [(2, 40), (1, 20)])
def test_a_false_link_is_outvoted(steps, false_matches):
    places = np.arange(5) * 0.3
    _, aligned, contradiction = verify_loops(strip(places, steps, false_matches))
    assert contradiction is None and aligned.placements[:, 0, 2] == pytest.approx(places - 0.6, abs=1e-4)


def test_links_that_contradict_each_other_give_no_mosaic(poster):
    tiles = cut(poster, [shift(0, 350), shift(280, 350), shift(560, 350)])
    tiles[2][:200, 280:] = tiles[0][100:, :120]  # the same thing at both ends, at another height
    panorama = ov.panorama.stitch(tiles)
    assert not panorama and "place them elsewhere" in panorama.reason


def test_a_full_turn_with_a_long_lens_is_no_contradiction():
    count, focal_length = 90, 12.0
    points = np.random.default_rng(0).uniform((0.2, -0.3), (0.6, 0.3), (50, 2))
    lens, rows = np.diag([1, 1, focal_length]), np.column_stack([np.arange(50)] * 2)
    matrix = np.linalg.inv(lens) @ Rotation.from_euler("y", -360 / count, degrees=True).as_matrix() @ lens
    moved = np.column_stack([points, np.ones(50)]) @ matrix.T
    moved = moved[:, :2] / moved[:, 2:]
    links = {(i, i + 1): Link((points, moved), rows, matrix, True) for i in range(count - 1)}
    links[0, count - 1] = Link((moved, points), rows, np.linalg.inv(matrix), True)
    graph, aligned, contradiction = verify_loops(ViewGraph(count, links))
    assert contradiction is None and len(graph.links) == count and aligned.motion.kind == "rotation"


def test_dust_on_the_sensor_links_nothing(poster):
    generator, dust = np.random.default_rng(0), np.ones(SIZE[::-1], np.float32)
    for x, y, size, angle, shade in generator.uniform((10, 10, 4, 0, 0), (390, 290, 12, 180, 0.4), (80, 5)):
        cv2.ellipse(dust, ((x, y), (size, size / 2), angle), shade, -1)
    matrices = [shift(x, y) for x in (0, 300, 600) for y in (180, 400)]
    faint = [160 + 0.3 * tile for tile in [*cut(poster, matrices), np.zeros((300, 400, 3))]]
    panorama = ov.panorama.stitch([np.uint8(tile * dust[..., None]) for tile in faint])
    assert panorama.kind == "translation" and list(panorama.left_out) == ["image 6"]
    assert misalignment(panorama, matrices) < 0.5


def test_a_scan_that_turns_and_shears_is_affine(poster):
    matrices = [shift(40 + 250 * i, 300) @ [[1, 0.04 * i, 0], [-0.01 * i, 1, 0], [0, 0, 1]] for i in range(3)]
    panorama = ov.panorama.stitch(cut(poster, matrices))
    assert panorama.kind == "affine" and misalignment(panorama, matrices) < 0.5


def test_vignetting_is_removed(poster):
    squares = np.sum((np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1) - (199.5, 149.5)) ** 2, axis=2) / 250**2
    falloff = 0.9 / (1 + 0.25 * squares[..., None]) ** 2  # the cosine to the fourth power
    tiles = cut(poster, [shift(x, y) for x in (0, 300, 600) for y in (200, 400)])
    image = ov.panorama.stitch([np.uint8(tile * falloff + 0.5) for tile in tiles]).image
    assert abs(cv2.blur(image[2:497, 2:997] - 0.9 * poster[202:697, 2:997], (15, 15))).max() < 4


def test_a_scene_brighter_than_white_keeps_its_detail(poster):
    """The light grows threefold from left to right, and each photo is exposed for its own part."""
    scene = poster * np.geomspace(1, 3, 1000)[:, None]
    parts = [scene[350:650, left : left + 400] for left in (0, 200, 400, 600)]
    image = ov.panorama.stitch([np.uint8(part * 250 / part.max()) for part in parts]).image
    assert np.mean(image.max(axis=2) >= 254) < 0.005
    assert np.corrcoef(image[:, -150:].ravel(), poster[350:650, -150:].ravel())[0, 1] > 0.97
    mean_exposure = 250 / np.exp(np.mean([np.log(part.max()) for part in parts]))
    assert image[:, :150].mean() == pytest.approx(mean_exposure * parts[0][:, :150].mean(), rel=0.05)


def test_a_clipped_sky_does_not_turn_gray(poster):
    scene = poster[300:600] * 0.5
    scene[:80] = 170, 190, 220
    image = ov.panorama.stitch([np.uint8(scene[:, :400]), np.uint8(np.minimum(scene[:, 250:650] * 1.8, 255))]).image
    left, right = image[30, 50].astype(int), image[30, 600].astype(int)
    assert right == pytest.approx(left, rel=0.1) and right[2] > right[0] + 30  # a gain alone leaves it at 190 each


@pytest.mark.parametrize("white", [4095, 65535])
def test_sixteen_bits_stay(poster, white):
    deep = np.uint16(cv2.GaussianBlur(poster[300:600, :700, 1] * (white / 270), (0, 0), 0.7))
    image = ov.panorama.stitch([deep[:, :400], deep[:, 300:]]).image
    assert image.dtype == np.uint16 and len(np.unique(image)) > 2000
    assert np.median(abs(image[..., 0] - deep.astype(float))) < white / 1000


@pytest.mark.parametrize(("low", "high", "kind"), [(0, 0.9, float), (-80, 3e4, np.float32), (-900, 9e3, np.int16)])
def test_other_types_keep_their_values(poster, low, high, kind):
    deep = (low + cv2.GaussianBlur(poster[300:600, :700, 1] * ((high - low) / 255), (0, 0), 0.7)).astype(kind)
    image = ov.panorama.stitch([deep[:, :400], deep[:, 300:]]).image
    assert image.dtype == np.float32 and len(np.unique(image)) > 5000
    assert np.median(abs(image[..., 0] - deep)) < (high - low) / 1000


def test_radiances_are_evened_out_beside_a_lamp_and_not_clipped(poster):
    scene = cv2.GaussianBlur(poster[300:600, :700] / 255, (0, 0), 0.7) ** 2.2
    scene[20:50, 20:50] = np.random.default_rng(0).uniform(2000, 3000, (30, 30, 1))
    right = 1.44 * scene[:, 250:]
    right[100, 300] = np.nan
    image = ov.panorama.stitch([scene[:, :400], right]).image
    for part in np.s_[25:45, 25:45], np.s_[100:, :200], np.s_[:, 500:]:
        assert np.median(image[part] / scene[part]) == pytest.approx(1.2, rel=0.05)


def test_eight_bits_join_floats(poster):
    image = ov.panorama.stitch([poster[300:600, :400], poster[300:600, 300:700] / 255]).image
    assert np.mean(abs(image * 255 - poster[300:600, :700])) < 1


def test_eight_bits_join_sixteen(poster):
    image = ov.panorama.stitch([poster[300:600, :400], poster[300:600, 300:700] * np.uint16(257)]).image
    assert image.dtype == np.uint16 and np.mean(abs(image / 257 - poster[300:600, :700])) < 1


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
