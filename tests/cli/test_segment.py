import json

import numpy as np
import pytest
from labels import agreement
from PIL import Image

import outvote as ov
from outvote.cli.app import run
from outvote.cli.model_lists import families_named


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("models", "generate"), [("line,circle", ov.synthetic.line), ("plane", ov.synthetic.plane)])
def test_segment_writes_labels_and_a_picture(models, generate, capsys):
    scene = ov.synthetic.combine([generate(seed=seed) for seed in range(2)])
    np.savetxt("points.csv", scene.data[0], delimiter=",")
    assert run(["segment", models, "points.csv", "-o", "out.csv", "--plot", "out.png"]) == 0
    assert capsys.readouterr().out.startswith("2 structures hold")
    assert agreement(scene.labels, ov.io.read_table("out.csv")["label"].astype(int)) > 0.95
    colors = {color for _, color in Image.open("out.png").convert("RGB").getcolors(10**6)}
    assert {(0x56, 0xB4, 0xE9), (0xE6, 0x9F, 0)} <= colors


def test_segment_says_when_there_is_nothing_and_spares_its_input(capsys):
    np.savetxt("noise.csv", ov.synthetic.line(outliers=1.0).data[0], delimiter=",")
    assert run(["segment", "line", "noise.csv", "--json", "--plot", "out.png"]) == 1
    assert json.loads(capsys.readouterr().out)["fits"] == []
    assert run(["segment", "line", "noise.csv", "-o", "noise.csv"]) == 2


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder, views = tmp_path_factory.mktemp("frames"), ov.synthetic.render_views(8, size=(400, 300), step=1.0, moving=1)
    for index, view in enumerate(views):
        ov.io.write_image(folder / f"{index}.png", view.image)
    return folder, np.array([view.labels for view in views])


def test_motions_finds_a_moving_crate(video):
    folder, truth = video
    assert run(["motions", str(folder), "-o", "tracks.csv", "--plot", "motions.png"]) == 0
    frame, x, y, labels = ov.io.read_table("tracks.csv").numbers(["frame", "x", "y", "label"]).round().astype(int).T
    assert labels.max() == 1
    assert agreement(truth[frame, y, x].astype(int), labels) > 0.9


@pytest.mark.parametrize("name", ["clip.gif", "clip.mp4"])
def test_motions_writes_a_clip(video, name, capsys):
    assert run(["motions", str(video[0]), "--plot", name, "--start", "1", "--max-frames", "5"]) == 0
    assert "Using the first 5 frames" in capsys.readouterr().err
    assert [frame.shape for frame in ov.io.read_frames(name)] == [(300, 400, 3)] * 5


def test_motions_takes_two_images_but_not_one(video, capsys):
    first, last = (str(video[0] / name) for name in ("0.png", "7.png"))
    assert run(["motions", first, last, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["frames"][0] == [0, 1]
    assert run(["motions", first]) == 2
    assert "two frames" in capsys.readouterr().err


def test_segment_takes_a_depth_image_with_its_camera():
    rows = np.arange(120)[:, None] + np.zeros(160)
    depth = np.minimum(3000, 1000 * 150 / np.maximum(rows - 50, 1)).round().astype(np.uint16)  # a wall and a floor
    depth[:5], depth[:, :5] = 0, 65535
    ov.io.write_image(
        "depth.png", depth + (depth % 65535 > 0) * np.random.default_rng(0).integers(0, 4, depth.shape, "u2")
    )
    assert run(["segment", "plane", "depth.png", "--camera", "150,80,50", "-o", "out.csv", "--plot", "a.png"]) == 0
    table = ov.io.read_table("out.csv")
    assert len(table) == 115 * 155
    assert agreement((table["row"] > 100).astype(int), table["label"].astype(int)) > 0.98
    assert table["y"][table["row"] > 100] == pytest.approx(1000, abs=2)
    ov.io.write_image("picture.png", (depth // 256).astype(np.uint8))
    assert run(["segment", "plane", "picture.png", "--camera", "150,80,50"]) == 2


def test_an_angle_goes_to_the_kind_whose_direction_is_given():
    plane, cylinder = families_named("plane,cylinder", ["direction=0,0,1", "max_angle=5"])
    assert cylinder.has_limits and not plane.has_limits
    with pytest.raises(ValueError, match="missing a required (keyword-only )?argument: 'normal'"):
        families_named("plane", ["max_angle=5"])


def test_a_kitti_scan_is_read_and_other_bytes_are_refused():
    points = np.random.default_rng(0).uniform((-9, -9, -2, 0, 0), (9, 9, 2, 1, 31), (400, 5)).astype("<f4")
    points[:, :4].tofile("scan.bin")
    assert np.array_equal(ov.io.read_table("scan.bin").numbers("x,y,z,intensity"), points[:, :4])
    np.vstack([np.zeros((99, 4), "<f4"), points[:, :4]]).tofile("unanswered.bin")  # its first rays met nothing
    assert len(ov.io.read_table("unanswered.bin")) == 499
    causes = {"intensity -": points, "range": points[:, :4].astype(float), "ends within": points[:3, :3]}
    for cause, other in causes.items():
        other.tofile("other.bin")
        with pytest.raises(ValueError, match=f"KITTI.*{cause}"):
            ov.io.read_table("other.bin")
