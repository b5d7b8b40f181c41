"""Commands as processes: pipes, signals, full disks and clusters."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pytest

import outvote as ov
from outvote.cli import cluster
from outvote.cli.app import run
from outvote.cli.commands.fit import MANY_FILES

OUTVOTE = [sys.executable, "-m", "outvote"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and devices")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("a.txt", ov.synthetic.line(5000).data[0])


@posix
@pytest.mark.parametrize("option", ["-o-", "--json", "--seed=0"])
def test_a_closed_pipe_ends_quietly(option):
    outlet, inlet = os.pipe()
    os.close(outlet)
    done = subprocess.run([*OUTVOTE, "fit", "line", "a.txt", option], stdout=inlet, stderr=subprocess.PIPE)
    os.close(inlet)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("option", ["-o-", "--seed=0"])
def test_a_full_standard_output_is_an_error(option):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*OUTVOTE, "fit", "line", "a.txt", option], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"No space left" in done.stderr and b"Traceback" not in done.stderr


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_while_writing_leaves_the_old_file_alone(name):
    Path("out.csv").write_text("old")
    code = f"""if True:
        import signal, outvote.cli, outvote.io.formats.text_writing as text
        signal.signal(signal.SIGINT, signal.default_int_handler)
        text.write = lambda stream, *_: (stream.write(b"half"), signal.raise_signal(signal.{name}))
        outvote.cli.main()"""
    done = subprocess.run([sys.executable, "-c", code, "fit", "line", "a.txt", "-o", "out.csv"])
    assert done.returncode == 128 + getattr(signal, name)
    assert sorted(os.listdir()) == ["a.txt", "out.csv"] and Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        "motions photos --max-frames 2 --plot photos/2.png",
        "reconstruct photos -o model --plot photos/2.png",
        "reconstruct photos -o photos --sparse --plot photos/2.png",
        "ism train photos photos -o a.npz --plot photos/2.png",
        "stitch photos -o photos/2.png",
    ],
)
def test_no_output_replaces_a_photo_in_a_folder(capsys, arguments):
    os.mkdir("photos")
    for index in range(3):
        ov.io.write_image(f"photos/{index}.png", np.zeros((40, 40), np.uint8))
    assert run(arguments.split()) == 2 and "is an input" in capsys.readouterr().err


def test_wildcards_are_expanded_on_windows(monkeypatch, capsys):
    Path("b.txt").write_text(Path("a.txt").read_text())
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["outvote", "fit", "line", "*.txt"])
    assert run() == 0 and len(capsys.readouterr().out.splitlines()) == 2


def test_two_outputs_cannot_share_a_name(capsys):
    assert run(["match", "a.png", "b.png", "-o", "c.png", "--plot", "./c.png"]) == 2
    assert "both named" in capsys.readouterr().err


def test_a_warning_is_a_plain_remark(capsys):
    np.savez("a.npz", points=np.loadtxt("a.txt"), K=np.eye(3))
    assert run(["fit", "line", "a.npz", "-o", "b.csv"]) == 0
    assert capsys.readouterr().err == "b.csv has no place for this, of a.npz: K.\n"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_many_files_give_the_same_answers_in_processes():
    names = [f"{seed}.txt" for seed in range(MANY_FILES)]
    for seed, name in enumerate(names):
        np.savetxt(name, ov.synthetic.line(50, seed=seed).data[0])
    Path(names[7]).write_text("")
    Path(names[9]).write_text(Path(names[9]).read_text() + "nan 1\n")
    one, two = (
        subprocess.run([*OUTVOTE, "fit", "line", *names, f"--workers={n}"], capture_output=True) for n in (1, 2)
    )
    assert (two.returncode, two.stdout, two.stderr) == (2, one.stdout, one.stderr)
    assert len(two.stdout.splitlines()) == MANY_FILES and b"7.txt" in two.stderr and b"9.txt" in two.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_ends_all_processes_quietly(name, code):
    start = "import signal, outvote.cli; signal.signal(signal.SIGINT, signal.default_int_handler); outvote.cli.main()"
    command = [sys.executable, "-c", start, "fit", "line", *["a.txt"] * 5 * MANY_FILES, "--workers=2"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    process.stdout.readline()
    os.killpg(process.pid, getattr(signal, name))
    _, errors = process.communicate(timeout=300)  # the pipes stay open while any worker lives
    assert (process.returncode, errors) == (code, b"")


@pytest.fixture
def local_cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as started:
        yield started


def test_a_cluster_returns_rows_and_remarks(capsys, local_cluster):
    Path("a.txt").write_text(
        "nan 1\n".join(Path("a.txt").read_text().splitlines(keepends=True)[:2]) + Path("a.txt").read_text()
    )
    assert run(["fit", "line", "a.txt", "-o", "b.csv", "--scheduler", local_cluster.scheduler_address]) == 0
    assert "outlier: row 2." in capsys.readouterr().err and len(ov.io.read_table("b.csv")) == 5003


def test_a_lost_scheduler_is_an_error(local_cluster, monkeypatch):
    monkeypatch.setattr("outvote.cli.executor.HEARTBEAT", 0.05)
    monkeypatch.setattr("outvote.cli.executor.PATIENCE", 3)
    local_cluster.scale(0)
    with cluster.connect(local_cluster.scheduler_address, 1) as running:
        local_cluster.sync(local_cluster._correct_state)
        future = running["executor"].submit(abs, -1)
        local_cluster.close()
        with pytest.raises(OSError, match="The Dask cluster at .* failed"):
            future.result()
