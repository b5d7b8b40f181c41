"""From real photos to cameras beside COLMAP, with no calibration, as a Markdown table. See docs/benchmarks.md."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import cells
import numpy as np
import processes
from scores import camera_error
from suites.reconstruction import colmap_centers
from tasks.task import is_installed

MAPPERS = "incremental", "global"


def center(rotation, translation):
    return -np.dot(translation, rotation)


def ours(photos, work):
    """The cameras' centres by name, and the seconds of the whole process."""
    start = time.perf_counter()
    output = processes.python(work, "-m", "outvote", "reconstruct", str(photos), "--sparse", "--json", "-o", "model")
    seconds, views = time.perf_counter() - start, json.loads(output)["views"] if output else []
    return {view["name"]: center(view["rotation"], view["translation"]) for view in views}, seconds


def colmap(photos, work):
    """The same for each mapper. They share their matches, whose time counts for both."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    database, start = work / "colmap.db", time.perf_counter()
    pycolmap.extract_features(database, photos, camera_mode=pycolmap.CameraMode.SINGLE)
    pycolmap.match_exhaustive(database)
    shared = time.perf_counter() - start
    for mapper in MAPPERS:
        (output := work / mapper).mkdir()
        start = time.perf_counter()
        models = getattr(pycolmap, f"{mapper}_mapping")(database, photos, output)
        yield colmap_centers(models), shared + time.perf_counter() - start


def figures(truth, centers, seconds):
    return f"{len(centers)}/{len(truth)}, {1e3 * camera_error(truth, centers):.1f} mm, {seconds:.1f} s"


def lines(folder, only="", alone=False):
    scenes = sorted(path for path in folder.resolve().glob("scenes/*/") if only in path.name)
    skipped = [] if scenes else ["all, since scenes/ holds none"]
    if not alone and not is_installed("pycolmap"):
        alone, skipped = True, [*skipped, "COLMAP, since pycolmap is not installed"]
    yield "\n### From photos to cameras: those placed, their median error, and the time on all cores\n"
    yield cells.header(["Scene", "Outvote", *(f"COLMAP, {mapper}" for mapper in MAPPERS)])
    for scene in scenes:
        if absent := [name for name in ("cameras.npz", "images") if not (scene / name).exists()]:
            skipped.append(f"{scene.name}, since {absent[0]} is missing")
            continue
        with np.load(scene / "cameras.npz") as cameras, tempfile.TemporaryDirectory() as work:
            truth = dict(zip(cameras["name"], map(center, cameras["R"], cameras["t"]), strict=True))
            runs = [ours(scene / "images", Path(work)), *([] if alone else colmap(scene / "images", Path(work)))]
        yield cells.line([scene.name, *(figures(truth, *run) for run in runs), *[""] * (len(MAPPERS) * alone)])
    yield cells.skipped(skipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--only", default="", help="run only the scenes whose name contains this")
    parser.add_argument("--alone", action="store_true", help="leave COLMAP out")
    arguments = parser.parse_args()
    for text in lines(arguments.data, arguments.only, arguments.alone):
        print(text, flush=True)


if __name__ == "__main__":
    main()
