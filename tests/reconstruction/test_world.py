import numpy as np
import pytest
from known_scenes import MIDDLE, flight, ring
from PIL import ExifTags, Image
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from outvote import Camera
from outvote.reconstruction.linking.exif import Fix, Tags, read_tags
from outvote.reconstruction.packing import pack, unpack
from outvote.reconstruction.world.alignment import align
from outvote.reconstruction.world.control import check_control, georeferenced
from outvote.reconstruction.world.control_file import Control, ControlPoint, read_control
from outvote.reconstruction.world.geodesy import Georeference, to_earth_centred, to_local, utm_zone

pyproj = pytest.importorskip("pyproj")

LATITUDE, LONGITUDE, HEIGHT = -33.9, 151.2, 40.0
EXIF = Tags("drone", 0.7)


def geographic(points):
    """By geodesics from the origin, which is independent of the Earth-centred way."""
    east, up, south = np.transpose(points)
    starts = np.full(len(east), LONGITUDE), np.full(len(east), LATITUDE)
    longitude, latitude, _ = pyproj.Geod(ellps="WGS84").fwd(
        *starts, np.degrees(np.arctan2(east, -south)), np.hypot(east, south)
    )
    return np.column_stack([latitude, longitude, up + HEIGHT])


def with_gps(capture, places):
    for photo, position in zip(capture.photos, geographic(places), strict=True):
        vars(photo)["tags"] = EXIF._replace(fix=Fix(*position, np.nan))
    return capture


def offsets(model, capture):
    differences = np.array([view.center for view in model.views]) - capture.centers
    return differences - differences.mean(axis=0)


def test_geodesy_agrees_with_proj():
    positions = np.random.default_rng(0).uniform((-89, -180, -100), (89, 180, 5000), (50, 3))
    expected = pyproj.Transformer.from_crs("EPSG:4979", "EPSG:4978").transform(*positions.T)
    np.testing.assert_allclose(to_earth_centred(positions), np.transpose(expected), atol=1e-6)
    points = np.random.default_rng(0).uniform(-100, 100, (20, 3))
    reference = Georeference("gps", (LATITUDE, LONGITUDE, HEIGHT), "EPSG:32756", {}, ())
    np.testing.assert_allclose(
        to_earth_centred(reference.to_geographic(points)), to_earth_centred(geographic(points)), atol=5e-3
    )
    assert utm_zone(reference.origin) == "EPSG:32756" and utm_zone((48.1, 11.6, 0)) == "EPSG:32632"
    across = to_local(np.array([[0, 179.9999, 0], [0, -179.9999, 0], [0, 179.9998, np.nan]]))[1]
    assert across[:, 0] == pytest.approx([0, 22.26, -11.13], abs=0.01) and np.isnan(across[2, 1])


@pytest.mark.parametrize("headings", [[0], [0, 0, 0], [0, 180, 0], [90, 200]])
def test_y_is_up_for_a_flight(headings):
    capture = flight(headings, 6, tags=[EXIF] * 18)
    model = capture.build()
    assert model.georeference is None and "taken for the ground" in model.reason
    assert (model.views[0].rotation.T @ capture.poses[0][0])[1, 1] > np.cos(np.radians(4))


def test_up_is_called_a_guess_only_where_the_images_leave_it_open():
    assert "taken for a wall" in flight([0], 3, tags=[EXIF] * 3).build().reason
    assert "guess" not in ring(12, 4, 800).build().reason


@pytest.mark.parametrize(("headings", "heights"), [([0, 180], True), ([0], True), ([0, 180], False)])
def test_gps_gives_metres_and_north_despite_a_wrong_fix(headings, heights):
    capture = flight(headings, 8)
    places = capture.centers + np.random.default_rng(0).normal(0, 0.5, capture.centers.shape)
    places[2] += (300, 0, 50)
    places[:, 1] = places[:, 1] if heights else np.nan
    model = unpack(pack(with_gps(capture, places).build()), None)
    assert model.georeference.blunders == ("002.jpg",) and model.georeference.crs == "EPSG:32756"
    assert "guess" not in model.reason
    assert np.abs(offsets(model, capture)).max() < 0.8
    assert (model.views[0].rotation.T @ capture.poses[0][0])[1, 1] > np.cos(np.radians(4))
    found, true = model.georeference.to_geographic([model.views[0].center]), geographic(capture.centers[:1])
    assert found[0, :2] == pytest.approx(true[0, :2], abs=1e-5)


@pytest.mark.parametrize("noise", [0, 3])
def test_gps_is_not_used_for_a_small_scene(noise):
    capture = ring(8, 3, 700, degrees=100)
    model = with_gps(capture, np.random.default_rng(0).normal(0, noise, (8, 3)) + bool(noise) * capture.centers).build()
    assert model and model.georeference is None and "GPS is too coarse" in model.reason


def test_gps_is_read_with_its_signs(tmp_path):
    tag = ExifTags.GPS
    south_west = {
        tag.GPSLatitudeRef: "S",
        tag.GPSLatitude: (1, 30, 36),
        tag.GPSLongitudeRef: "W",
        tag.GPSLongitude: (2, 15, 0),
    }
    for tags, expected in (
        (south_west | {tag.GPSAltitudeRef: b"\x01", tag.GPSAltitude: 7.5}, (-1.51, -2.25, -7.5, np.nan)),
        (south_west | {tag.GPSHPositioningError: 2**0.5}, (-1.51, -2.25, np.nan, 1)),
        (south_west | {tag.GPSLatitude: (0, 0, 0), tag.GPSLongitude: (0, 0, 0)}, None),
        (south_west | {tag.GPSStatus: "V"}, None),
        ({tag.GPSAltitude: 7.5}, None),
    ):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(tags)
        Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
        assert read_tags(tmp_path / "a.jpg").fix == (expected and pytest.approx(expected, nan_ok=True))


@pytest.mark.parametrize("count", [5, 7, 12])
def test_blunders_are_named_and_good_places_seldom_are(count):
    false_alarms = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        model = rng.uniform(-1, 1, (count, 3)) * (1, 0.1, 1)
        world = 40 * Rotation.from_euler("yx", (seed, 0.02)).apply(model) + rng.normal(5, 0.02, (count, 3))
        false_alarms += not align(model, world, 1e-3, 1).used.all()
        world[: count // 5] += rng.choice([-0.6, 0.6], (count // 5, 3))
        assert np.flatnonzero(~align(model, world, 1e-3, 1).used).tolist() == list(range(count // 5))
    assert false_alarms <= 1


@pytest.fixture(scope="module")
def survey():
    capture = flight([0, 180], 5, tags=[EXIF] * 10)
    counts = np.bincount(np.concatenate(capture.seen), minlength=len(capture.points))
    return capture, capture.build(Camera.pinhole(700, MIDDLE)), np.flatnonzero(counts > 2)[:8]


def control_text(survey, header, crs, unit=1.0):
    capture, _, chosen = survey
    lines, to_map = [header, "# surveyed", ""], pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    for number, point in enumerate(chosen):
        ((latitude, longitude, height),) = geographic([capture.points[point] + (number == 3) * np.array([1.5, 0, 0])])
        for photo, seen in zip(capture.photos, capture.seen, strict=True):
            for pixel in photo.pixels[seen == point]:
                place = *to_map.transform(longitude, latitude), np.nan if number == 5 else height / unit
                lines.append(" ".join(map(str, (*place, *pixel, photo.name, f"p{number}"))))
    return "\r\n".join(lines)


@pytest.mark.parametrize(
    ("header", "crs", "unit"),
    [
        ("WGS84 UTM 56S", "EPSG:32756", 1),
        ("\ufeffEPSG:4326", "EPSG:4326", 1),
        (*["+proj=utm +zone=56 +south +datum=WGS84 +units=ft"] * 2, 0.3048),
    ],
)
def test_control_points_give_the_frame_and_name_a_blunder(survey, tmp_path, header, crs, unit):
    capture, model, _ = survey
    (tmp_path / "gcp.txt").write_text(control_text(survey, header, crs, unit), "utf-8")
    placed = georeferenced(model, read_control(tmp_path / "gcp.txt"))
    reference = placed.georeference
    assert reference.blunders == ("p3",) and reference.residuals["p3"] == pytest.approx((-1.5, 0, 0), abs=0.15)
    assert reference.error < 0.1 and np.isnan(reference.residuals["p5"][1])
    assert np.abs(offsets(placed, capture)[:, ::2]).max() < 0.1
    np.testing.assert_allclose(placed.errors(placed.views[0]), model.errors(model.views[0]), atol=1e-6)
    ((latitude, longitude, height),) = geographic(capture.centers[:1])
    expected = pyproj.Transformer.from_crs("EPSG:4326", reference.crs, always_xy=True).transform(longitude, latitude)
    assert reference.to_map([placed.views[0].center])[0] * unit == pytest.approx(
        [*np.multiply(expected, unit), height], abs=0.5
    )


def spread_control(capture, count, noise, blunder):
    """Points as far apart as can be. The height of the first is off by `blunder`."""
    usable = np.flatnonzero(np.bincount(np.concatenate(capture.seen)) > 2)
    chosen = [usable[0]]
    while len(chosen) < count:
        distances = np.linalg.norm(capture.points[usable, None] - capture.points[chosen], axis=2)
        chosen.append(usable[distances.min(axis=1).argmax()])
    places = capture.points[chosen] + np.random.default_rng(0).normal(0, noise, (count, 3))
    places[0, 1] += blunder
    sights = list(zip(capture.photos, capture.seen, strict=True))
    marks = [
        {photo.name: photo.pixels[seen == point][0] for photo, seen in sights if point in seen} for point in chosen
    ]
    return Control(
        {f"p{n}": ControlPoint(*each) for n, each in enumerate(zip(geographic(places), marks, strict=True))}, None
    )


def cloud_error(model, capture):
    """The root mean square distance, on the Earth, from each true point to the nearest found one."""
    found, true = model.georeference.to_geographic(model.sparse.points), geographic(capture.points)
    return np.sqrt(np.mean(KDTree(to_earth_centred(true)).query(to_earth_centred(found))[0] ** 2))


@pytest.mark.parametrize("blunder", [0, 1])
def test_control_points_flatten_the_dome_that_an_odd_lens_gives(blunder):
    capture = flight([0, 0, 0], 9, tags=[EXIF] * 27)
    for photo in capture.photos:
        offsets = photo.pixels - MIDDLE
        photo.pixels[:] += 0.3 * offsets * (np.linalg.norm(offsets, axis=1, keepdims=True) / 700) ** 6
    control = spread_control(capture, 9, 0.01, blunder)
    bent, model = (georeferenced(capture.build(control=each), control) for each in (None, control))
    assert cloud_error(model, capture) < 0.05 and cloud_error(bent, capture) > 0.2
    assert model.georeference.blunders == ("p0",) * blunder and "correct its shape" in model.reason
    assert np.median(model.errors(model.views[0])) < 0.3


def test_rough_control_points_do_not_bend_a_good_model():
    capture = flight([0, 180, 0], 6, tags=[EXIF] * 18)
    control = spread_control(capture, 9, 0.5, 0)
    centers = np.array([view.center for view in capture.build(control=control).views])
    ratios = pdist(centers) / pdist(capture.centers)
    assert np.abs(pdist(centers) / np.median(ratios) - pdist(capture.centers)).max() < 0.15


def test_a_wrong_mark_is_named_and_swapped_axes_are_refused(survey, tmp_path):
    (path := tmp_path / "gcp.txt").write_text(control_text(survey, "EPSG:32756", "EPSG:32756"))
    control = read_control(path)
    control.points["p0"].marks[photo := next(iter(control.points["p0"].marks))] = (5.0, 5.0)
    assert f"p0 is marked at another place in {photo}" in georeferenced(survey[1], control).reason
    with pytest.raises(ValueError, match="not among the images, such as 00"):
        check_control(control, {"other.jpg"})
    positions = np.array([point.position for point in control.points.values()])
    positions[:, 0] = 2 * LATITUDE - positions[:, 0]  # a mirror image, as swapping x and y gives
    mirrored = {
        name: point._replace(position=at) for (name, point), at in zip(control.points.items(), positions, strict=True)
    }
    with pytest.raises(ValueError, match="x is the easting"):
        georeferenced(survey[1], control._replace(points=mirrored))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1 2 3 4 5 a.jpg", "not a coordinate system"),
        ("EPSG:4326\n1 2 3 4 a.jpg", "line 2 must hold"),
        ("EPSG:4326\n1,5 2 3 4 5 a.jpg", "line 2 must hold"),
        ("EPSG:4326\n10 120 3 4 5 a.jpg", "line 2 is no place"),
        ("EPSG:4326\n1 2 3 4 5 a.jpg p\n1 3 3 4 5 b.jpg p", "line 3 gives p other"),
        ("EPSG:4326\n1 2 3 4 5 a.jpg\n1 2 3 6 7 a.jpg", "a second time"),
    ],
)
def test_a_bad_control_file_is_explained(tmp_path, text, message):
    (tmp_path / "gcp.txt").write_text(text)
    with pytest.raises(ValueError, match=f"gcp.txt.*{message}"):
        read_control(tmp_path / "gcp.txt")
