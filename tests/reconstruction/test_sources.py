import math

import numpy as np
import pytest
from PIL import ExifTags, Image

import outvote as ov
from outvote.reconstruction import reconstruct
from outvote.reconstruction.linking.exif import read_tags

TAG = ExifTags.Base
SENSOR = {TAG.FocalLength: 20, TAG.FocalPlaneXResolution: 2000, TAG.FocalPlaneResolutionUnit: 3}


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({TAG.FocalLengthIn35mmFilm: 50}, 50 / 43.267),
        ({**SENSOR, TAG.ExifImageWidth: 4000, TAG.ExifImageHeight: 3000}, 20 / 25),  # a sensor of 20 by 15 mm
        ({TAG.FocalLength: 20}, math.nan),
        ({TAG.FocalLengthIn35mmFilm: 65535}, math.nan),
    ],
)
def test_focal_length_from_exif(tmp_path, tags, focal):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(tags)
    Image.new("RGB", (40, 30)).save(tmp_path / "a.jpg", exif=exif)
    assert read_tags(tmp_path / "a.jpg").focal == pytest.approx(focal, rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("form", ["arrays", "files", "stack"])
def test_a_dark_scene_of_16_bits_with_a_lamp_is_reconstructed(tmp_path, form):
    views = ov.synthetic.render_views(3, size=(320, 240))
    images = [view.image.astype(np.uint16) * 4 + 200 for view in views]
    for number, image in enumerate(images):
        image[:12, :12] = np.linspace(50_000, 60_000, 144).reshape(12, 12, 1)
        ov.io.write_image(tmp_path / f"{number}.png", image)
    if form == "stack":
        pytest.importorskip("tifffile").imwrite(tmp_path / "all.tif", np.array(images), photometric="rgb")
    given = {"arrays": images, "files": tmp_path, "stack": tmp_path / "all.tif"}[form]
    found = reconstruct(given, dense=False).views
    turn, true_turn = (each[2].rotation @ each[0].rotation.T for each in (found, views))
    np.testing.assert_allclose(turn, true_turn, atol=0.01)


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(ValueError, match="no images in"):
        reconstruct(tmp_path)
    with pytest.raises(FileNotFoundError, match="1.jpg: there is no such file"):
        reconstruct([tmp_path / "1.jpg", tmp_path / "2.jpg"])
    for folder in "ab":
        (tmp_path / folder).mkdir()
        Image.new("RGB", (40, 30)).save(tmp_path / folder / "1.jpg")
    with pytest.raises(ValueError, match="Two images are called 1.jpg"):
        reconstruct([tmp_path / "a", tmp_path / "b"])
    with pytest.raises(ValueError, match=r"images\[1\] must have the shape"):
        reconstruct([np.zeros((9, 9), np.uint8), np.zeros(9)])
