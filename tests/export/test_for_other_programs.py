import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from small_model import K, make_model

import outvote as ov

pycolmap = pytest.importorskip("pycolmap")

REFERENCE = ov.reconstruction.Georeference("gps", (0.0, 9.0, 100.0), "EPSG:32632", {"a.jpg": (0.0, np.nan, 0.0)}, ())


def photos_of(model):
    """Each pixel's colour tells where it is."""
    x, y = np.meshgrid(*map(np.arange, model.views[0].size))
    return [np.dstack([x * 0.39, y * 0.5, x * 0]).round().astype(np.uint8)] * len(model.views)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_colmap_gets_the_pixels_as_the_file_stores_them(tmp_path, orientation):
    model = make_model(ov.Camera(np.array(K) + [[0, 0, 9], [0, 20, -5], [0, 0, 0]], (-0.1, 0.02, 0.004, 0.002)))
    ov.export.write_colmap(
        tmp_path, replace(model, views=tuple(replace(v, orientation=orientation) for v in model.views))
    )
    read = pycolmap.Reconstruction(tmp_path)
    read.update_point_3d_errors()
    assert read.compute_mean_reprojection_error() < 1e-6
    width, height = read.cameras[1].width, read.cameras[1].height
    stored = Image.fromarray(np.arange(width * height, dtype=np.int32).reshape(height, width))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    x, y = model.views[0].pixels[0].round().astype(int)
    column, row = read.images[1].points2D[0].xy.astype(int)
    assert np.asarray(ImageOps.exif_transpose(stored))[y, x] == row * width + column


def test_poses_of_an_earlier_model_do_not_survive(tmp_path):
    ov.export.write_colmap(tmp_path, model := make_model())
    earlier = pycolmap.Reconstruction(tmp_path)
    earlier.transform(pycolmap.Sim3d(2.0, pycolmap.Rotation3d([0.3, 0.2, 0.1]), [1, 2, 3]))
    earlier.write(tmp_path)
    ov.export.write_colmap(tmp_path, model)
    np.testing.assert_allclose(
        pycolmap.Reconstruction(tmp_path).images[1].projection_center(), model.views[0].center, atol=1e-9
    )


@pytest.mark.parametrize(
    "camera",
    [
        ov.Camera(K),
        ov.Camera(np.array(K) + [[0, 0, 20], [0, 5, -9], [0, 0, 0]], (0.2, 0, 0, 0)),
        ov.Camera(K, (-0.2, 0.02, 0, 0)),
        ov.Camera.fisheye(np.array(K) * [[0.35, 1, 1], [1, 0.35, 1], [1, 1, 1]]),
    ],
)
def test_splat_images_show_each_point_where_its_pinhole_says(tmp_path, camera):
    model = make_model(camera)
    model = replace(model, views=tuple(replace(view, name=f"{n:06}.jpg") for n, view in enumerate(model.views)))
    ov.export.write_splat(tmp_path, model, photos_of(model))
    read = pycolmap.Reconstruction(tmp_path / "sparse" / "0")
    read.update_point_3d_errors()
    pinhole, image = read.cameras[1], ov.io.read_image(tmp_path / "images" / read.images[1].name)
    assert read.compute_mean_reprojection_error() < 1e-6 and pinhole.model.name == "PINHOLE"
    assert image.shape[1::-1] == (pinhole.width, pinhole.height) == tuple(2 * pinhole.params[2:])
    assert (pinhole.width, pinhole.height) == (640, 470) if camera.is_pinhole else 500 < pinhole.width <= 960
    pixels = np.random.default_rng(0).integers(0, image.shape[1::-1], (500, 2))
    sources = camera.project(np.column_stack([(pixels + 0.5 - pinhole.params[2:]) / pinhole.params[:2], np.ones(500)]))
    assert ((sources > -1) & (sources < (640, 480))).all()
    assert np.abs(image[pixels[:, 1], pixels[:, 0], :2] - sources * (0.39, 0.5)).max() < 4
    with pytest.raises(ValueError, match="000002.jpg is in the model, but not among"):
        ov.export.write_splat(tmp_path, model, photos_of(model)[:2])


def test_the_cloud_is_written_in_map_coordinates(tmp_path):
    laspy, _ = pytest.importorskip("laspy"), pytest.importorskip("pyproj")
    model = replace(make_model(), georeference=REFERENCE, others=(make_model(),))
    ov.export.write_reconstruction(model, tmp_path)
    cloud, (east, up, south) = laspy.read(tmp_path / "dense.laz"), model.dense.points.T
    assert cloud.header.parse_crs().to_epsg() == 32632  # whose origin this is, with a scale of 0.9996
    np.testing.assert_allclose(
        cloud.xyz, np.column_stack([500_000 + 0.9996 * east, -0.9996 * south, 100 + up]), atol=1e-3
    )
    np.testing.assert_array_equal(cloud.green >> 8, model.dense.colors[:, 1])
    assert json.loads((tmp_path / "georeference.json").read_text())["origin"] == [0, 9, 100]
    assert (tmp_path / "others" / "2" / "colmap" / "images.bin").exists()
    ov.export.write_reconstruction(make_model(), tmp_path)
    assert not {"dense.laz", "georeference.json", "others"} & {path.name for path in tmp_path.iterdir()}


def test_gps_needs_no_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.warns(UserWarning, match=r"dense.laz is not written.*outvote\[geo\]"):
        ov.export.write_reconstruction(replace(make_model(), georeference=REFERENCE), tmp_path)
    assert (tmp_path / "georeference.json").exists()


def test_a_users_own_folder_is_in_the_way_only_if_its_name_is_needed(tmp_path):
    (tmp_path / "others").mkdir()
    (tmp_path / "others" / "notes.txt").write_text("mine")
    ov.export.write_reconstruction(make_model(), tmp_path)
    with pytest.raises(FileExistsError, match="notes.txt"):
        ov.export.write_reconstruction(replace(make_model(), others=(make_model(),)), tmp_path)
    assert (tmp_path / "others" / "notes.txt").read_text() == "mine"
