import math

import numpy as np
import pytest
from PIL import ExifTags, Image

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
