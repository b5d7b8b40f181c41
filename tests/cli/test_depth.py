import json

import numpy as np
import pytest
from PIL import ExifTags, Image

import outvote as ov
from outvote.cli.app import run


@pytest.fixture(scope="module")
def views():
    first = ov.synthetic.render_views(1, size=(400, 300))[0]
    return first, ov.synthetic.render_views(poses=[(first.rotation, first.translation - (0.5, 0, 0))], size=(400, 300))[
        0
    ]


@pytest.fixture(autouse=True)
def photos(views, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("K.txt", views[0].K)
    for name, view in zip(("a.png", "b.png"), views, strict=True):
        ov.io.write_image(name, view.image)


def test_depth_in_baselines(views, capsys):
    assert run(["depth", "a.png", "b.png", "--camera", "K.txt", "-o", "z.npy", "--plot", "z.png", "--json"]) == 0
    answer, found = json.loads(capsys.readouterr().out), np.load("z.npy")
    assert answer["quantity"] == "depth" and answer["known"] == pytest.approx(np.isfinite(found).mean())
    assert np.nanmedian(abs(0.5 * found / views[0].depth - 1)) < 0.05
    assert Image.open("z.png").width > 1000


@pytest.mark.parametrize(("method", "name"), [("semi-global", "d.tif"), ("scanline", "d.pfm")])
def test_disparity_of_a_rectified_pair(views, method, name):
    assert run(["depth", "a.png", "b.png", "--rectified", "--method", method, "-o", name]) == 0
    assert np.nanmedian(abs(np.asarray(Image.open(name)) - 0.5 * views[0].K[0, 0] / views[0].depth)) < 0.4


def test_without_a_camera(capsys):
    assert run(["depth", "a.png", "b.png", "--features", "corners"]) == 0
    assert "The parallax is known at" in capsys.readouterr().out


def test_one_photo_twice_has_no_depth(capsys, tmp_path):
    assert run(["depth", "a.png", "a.png", "--features", "corners", "-o", "z.npy", "--plot", "z.png"]) == 1
    assert "stood still" in capsys.readouterr().out and not (tmp_path / "z.npy").exists()


@pytest.mark.parametrize("options", [["-o", "z.png"], ["--plot", "a.png"], ["--max-disparity", "9"]])
def test_bad_options_are_refused(options):
    assert run(["depth", "a.png", "b.png", *options]) == 2


@pytest.mark.parametrize(("millimetres", "quantity"), [(31, "depth"), (10, "parallax")])
def test_the_focal_length_in_exif_is_used_if_it_fits(millimetres, quantity, capsys):
    views, exif = ov.synthetic.render_views(size=(400, 300), step=12), Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = millimetres
    for name, view in zip(("a.jpg", "b.jpg"), views, strict=True):
        Image.fromarray(view.image).save(name, exif=exif, quality=95)
    assert run(["depth", "a.jpg", "b.jpg", "-o", "z.npy", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["quantity"] == quantity and "EXIF" in printed.err
    if quantity == "depth":
        baseline = np.linalg.norm(views[0].center - views[1].center)
        assert np.nanmedian(abs(baseline * np.load("z.npy") / views[0].depth - 1)) < 0.05
