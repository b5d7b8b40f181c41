import json
import subprocess
import sys

import numpy as np
import pytest

import outvote as ov
from outvote.cli import commands
from outvote.cli.app import run
from outvote.cli.given import family_named, model_names, parse_camera

SCENE = ov.synthetic.line()
K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("line.csv", SCENE.data[0], delimiter=",", header="x,y", comments="")
    np.savetxt("noise.txt", ov.synthetic.line(outliers=1.0).data[0])
    return tmp_path


def test_the_summary_the_rows_and_the_plot(capsys, folder):
    lines = (folder / "line.csv").read_text().splitlines()
    lines[3] = "5,"
    (folder / "line.csv").write_text("\n".join(lines))
    assert run(["fit", "line", "line.csv", "-o", "out.csv", "--plot", "out.png"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("The line fits") and "direction" in out and "outlier: row 3." in err
    labels = ov.io.read_table("out.csv")["label"]
    assert labels[2] == -1 and np.mean((labels == 0) == SCENE.inliers) > 0.95
    assert ov.io.read_image("out.png").std() > 10


def test_options_reach_the_fit(capsys):
    options = ["--threshold", "2", "--seed", "3", "--max-iterations", "20", "--columns", "y,x"]
    assert run(["fit", "Line", "line.csv", "--json", *options]) == 0
    expected = ov.fit(ov.Line, SCENE.data[0][:, ::-1], threshold=2, seed=3, max_iterations=20)
    fit = ov.export.from_json(capsys.readouterr().out)
    assert (fit.model, fit.threshold, fit.iterations) == (expected.model, 2, 20)


def test_a_method_and_a_prior(capsys, folder):
    assert run(["fit", "line", "line.csv", "--json", "--method", "lmeds", "--sampler", "uniform"]) == 0
    first = ov.export.from_json(text := capsys.readouterr().out)
    assert first.model == ov.fit(ov.Line, *SCENE.data, method="lmeds", sampler="uniform").model
    (folder / "first.json").write_text(text)
    assert run(["fit", "line", "line.csv", "--json", "--prior", "first.json", "--drift", "0.5"]) == 0
    expected = ov.fit(ov.Line, *SCENE.data, prior=ov.Prior(first, drift=0.5))
    assert ov.export.from_json(capsys.readouterr().out).model == expected.model


def test_many_files_give_json_lines_and_the_worst_exit_code(capsys, folder):
    assert run(["fit", "line", "line.csv", "noise.txt"]) == 1
    capsys.readouterr()
    assert run(["fit", "line", "noise.txt", "none.csv", "line.csv", "-o", "{}-fit.npz"]) == 2
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    expected = [("noise.txt", "no_model"), ("none.csv", "invalid"), ("line.csv", "ok")]
    assert [(result["file"], result["status"]) for result in results] == expected
    assert sorted(path.name for path in folder.glob("*.npz")) == ["line-fit.npz", "noise-fit.npz"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lime line.csv", "no model 'lime'"),
        ("plane line.csv", "no column z"),
        ("line none.csv", "none.csv: No such file"),
        ("line line.csv -o ./line.csv", "is an input"),
        ("line line.csv noise.txt -o {}.txt", "is an input"),
        ("line line.csv noise.txt -o out.csv", "outputs of its own"),
        ("line line.csv -o out.doc", "must end in"),
        ("line line.csv --plot out.doc", "must end in"),
        ("line line.csv -o out.ply", "needs the columns x, y and z"),
        ("line line.csv --sigma 0", "sigma must be positive"),
        ("line line.csv --given radii=1", "takes no --given"),
        ("circle line.csv --given radius=1", "with radii"),
        ("relative-pose line.csv", "needs --given with camera1"),
        ("relative-pose line.csv --given camera=1,2", "A camera is"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(capsys, folder, arguments, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(["fit", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert cause in err and not out
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("name", model_names())
def test_every_model_finds_its_columns(name):
    scene = getattr(ov.synthetic, name.replace("-", "_"))(20)
    np.savetxt("data.txt", np.column_stack(scene.data))
    data, _ = ov.io.read_table("data.txt").inputs(scene.family)
    assert all(np.array_equal(a.ravel(), b.ravel()) for a, b in zip(data, scene.data, strict=True))


def test_every_spelling_of_a_camera():
    np.savetxt("K.txt", K)
    np.savez("cameras.npz", K1=K, K2=2 * K)
    for text in ("900,512,384", "900,900,512,384", "K.txt", "cameras.npz:K1", str(K.tolist())):
        assert parse_camera(text) == ov.Camera(K)
    assert parse_camera("900,900,512,384,-0.1,0,0,0,1e-3") == ov.Camera(K, (-0.1, 0, 0, 0, 1e-3))
    assert parse_camera("fisheye:900,900,512,384,0.1,0,0,0") == ov.Camera.fisheye(K, (0.1, 0, 0, 0))
    assert parse_camera("equirectangular:400,200") == ov.Camera.equirectangular(400, 200)
    assert family_named("RelativePose", ["camera=K.txt"]).key == ov.RelativePose.given(K).key


def test_given_constrains_the_model(capsys):
    scene = ov.synthetic.circle()
    np.save("circle.npy", scene.data[0])
    radius = round(scene.model.radius, 1)
    assert run(["fit", "circle", "circle.npy", "--json", "--given", f"radii={radius}"]) == 0
    assert json.loads(capsys.readouterr().out)["model"]["radius"] == pytest.approx(radius)


def test_a_pipe_carries_only_data(folder):
    command = [sys.executable, "-m", "outvote", "fit", "line", "-", "-o", "-"]
    done = subprocess.run(command, input=(folder / "line.csv").read_text(), capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.startswith("The line fits")
    assert done.stdout.startswith("x,y,residual,label\n") and len(done.stdout.splitlines()) == 201


def test_help_loads_no_machine_code():
    code = "import sys; from outvote.cli.app import run; run(['--help']); sys.exit('outvote._jit' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and "verify" in done.stdout


@pytest.mark.parametrize("name", commands.names())
def test_help_has_an_example(capsys, name):
    assert run([name, "--help"]) == 0
    assert f"outvote {name}" in capsys.readouterr().out.partition("Example")[2]
