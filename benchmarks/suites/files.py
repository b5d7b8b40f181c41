"""Readers and writers, batches, and the verification of COLMAP databases. The last two use every core, as do peers.

A reader's error is the largest in what it read. A batch's is the mean distance of the exact points from its answers,
and that of a verification is the share of matches that it judges wrongly.
"""

import importlib
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case
from PIL import Image

import outvote as ov
from outvote.fitting.parallel import cores

load = importlib.import_module
NO_DECODING = "Both only copy the bytes into memory; outvote also checks them, and names the columns."
REASONS = dict.fromkeys(["npy", "mat", "ply", "pcd"], NO_DECODING) | {
    "csv": "Both take the digits one by one, in machine code.",
    "xlsx": "Calamine decodes for both; outvote also looks for the header, titles and totals.",
    "laz": "Nine tenths of the time go to lazrs, which decodes for both; outvote also unpacks the other fields.",
}
SAME_DECODER = "Both use the same kind of decoder, which writes straight into an array."

READERS = {
    "csv": {
        "NumPy": lambda path: np.loadtxt(path, delimiter=",", skiprows=1),
        "pandas": lambda path: load("pandas").read_csv(path).to_numpy(),
        "Arrow": lambda path: np.column_stack(load("pyarrow.csv").read_csv(path).columns),
    },
    "xlsx": {"pandas": lambda path: load("pandas").read_excel(path, engine="calamine").to_numpy()},
    "npy": {"NumPy": lambda path: np.load(path).view((float, 3))},
    "mat": {"SciPy": lambda path: np.hstack([*map(load("scipy.io").loadmat(path).get, "xyz")])},
    "ply": {
        "Open3D": lambda path: np.asarray(load("open3d").io.read_point_cloud(path).points),
        "trimesh": lambda path: load("trimesh").load(path, process=False).vertices,
    },
    "pcd": {
        "Open3D": lambda path: np.asarray(load("open3d").io.read_point_cloud(path).points),
        "pypcd4": lambda path: load("pypcd4").PointCloud.from_path(path).numpy(),
    },
    "laz": {"laspy": lambda path: load("laspy").read(path).xyz},
}


def table_case(folder, ending, count):
    points, path = ov.synthetic.plane(count).data[0].round(3), str(folder / f"points.{ending}")
    ov.io.write_table(path, ov.io.Table(dict(zip("xyz", points.T, strict=True))))
    peers = {name: partial(read, path) for name, read in READERS[ending].items()}

    def ours():
        return ov.io.read_table(path).numbers("x,y,z", copy=False)

    def error(read):
        return np.abs(read - points).max()

    return Case(f"read .{ending}", f"{count:,} points", ours, peers, error, REASONS[ending])


def writing_case(path, count):
    columns = dict(zip("xyz", ov.synthetic.plane(count).data[0].round(3).T, strict=True))
    ours = partial(ov.io.write_table, path, ov.io.Table(columns))
    peers = {"pandas": lambda: load("pandas").DataFrame(columns).to_csv(path, index=False)}
    reason = "Outvote waits until the new file is on the disk before it replaces the old one."
    return Case("write .csv", f"{count:,} points", ours, peers, reason=reason)


def texture(width):
    noise = np.random.default_rng(0).integers(0, 255, (width * 3 // 32, width // 8, 3), np.uint8)
    return np.array(Image.fromarray(noise).resize((width, width * 3 // 4)))


def image_case(path, width):
    ov.io.write_image(path, texture(width))
    peers = {"OpenCV": lambda: load("cv2").imread(str(path))}
    return Case(f"read {path.suffix}", f"{width} px wide", partial(ov.io.read_image, path), peers, reason=SAME_DECODER)


def video_case(path, count):
    image = texture(640)
    frames = (np.roll(image, shift, axis=1) for shift in range(count))
    ov.export.write_clip(path, frames, np.empty((0, count, 2)), [])

    def opencv():
        video = load("cv2").VideoCapture(str(path))
        return sum(1 for _ in iter(lambda: video.read()[0], False))

    def ours():
        return sum(1 for _ in ov.io.read_frames(path))

    reason = "FFmpeg decodes the frames for both."
    return Case("read .mp4", f"{count} frames of 640×480", ours, {"OpenCV": opencv}, reason=reason)


def batch_case(count, how, **options):
    scenes = [ov.synthetic.fundamental(1_000, outliers=0.5, noise=0.5, seed=seed) for seed in range(count)]
    pairs = [scene.data for scene in scenes]

    def ours():
        return [fit.model.matrix for fit in ov.fit_batch(ov.Fundamental, pairs, progress=False, **options)]

    def opencv():
        cv2 = load("cv2")
        with ThreadPoolExecutor(options.get("workers", cores())) as threads:
            return list(threads.map(lambda pair: cv2.findFundamentalMat(*pair, cv2.USAC_MAGSAC, 1.5)[0], pairs))

    def distance(matrix, scene):
        lines = ov.Fundamental(matrix).epipolar_lines(scene.exact[0])
        return np.abs((lines[:, :2] * scene.exact[1]).sum(axis=1) + lines[:, 2]).mean()

    peers = {} if "executor" in options else {"OpenCV MAGSAC": opencv}
    size = f"{count:,} pairs of 1,000 matches"
    return Case(f"fit_batch, {how}", size, ours, peers, lambda found: np.mean(list(map(distance, found, scenes))))


def easy_batch_case(how, **options):
    """These fits are so short that Python's share limits what threads gain."""
    pairs = [ov.synthetic.homography(1_000, outliers=0.5, noise=0.5, seed=seed).data for seed in range(1_000)]

    def ours():
        return sum(map(bool, ov.fit_batch(ov.Homography, pairs, progress=False, **options)))

    return Case(f"fit_batch of homographies, {how}", "1,000 pairs of 1,000 matches", ours)


def cluster_cases():
    """With one worker, the excess over one thread is the overhead: of each chunk, and then of each problem."""
    import distributed

    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        executor = client.get_executor(pure=False)
        for size in (1, 64):
            yield batch_case(256, f"one Dask worker, chunks of {size}", executor=executor, workers=1, chunk_size=size)


def write_database(path, images):
    """Every pair has 1,000 matches, of which each third is wrong."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    pycolmap.set_random_seed(0)
    options = {"num_rigs": 1, "num_frames_per_rig": images, "num_points3D": 1_000, "num_points2D_without_point3D": 0}
    true = {}
    with pycolmap.Database.open(path) as database:
        scene = pycolmap.synthesize_dataset(pycolmap.SyntheticDatasetOptions(**options), database)
        pycolmap.synthesize_noise(pycolmap.SyntheticNoiseOptions(point2D_stddev=0.5), scene, database)
        database.clear_two_view_geometries()
        for pair, matches in zip(*database.read_all_matches(), strict=True):
            matches[::3, 1] = np.roll(matches[::3, 1], 1)
            true[pair] = np.ascontiguousarray(np.delete(matches, np.s_[::3], axis=0)).view(np.uint64)
            database.delete_matches(*pycolmap.pair_id_to_image_pair(pair))
            database.write_matches(*pycolmap.pair_id_to_image_pair(pair), matches)
    return true


def verify_case(path, images):
    true, copy = write_database(path, images), path.with_suffix(".copy")

    def on_a_copy(verify):
        return lambda: (verify(shutil.copy(path, copy)), copy)[1]

    def error(verified):
        with closing(sqlite3.connect(verified)) as database:
            kept = dict(database.execute("SELECT pair_id, data FROM two_view_geometries"))
        wrong = (np.setxor1d(np.frombuffer(kept.get(pair) or b"", np.uint64), true[pair]) for pair in true)
        return np.mean(list(map(len, wrong))) / 1_000

    ours, peers = on_a_copy(ov.adapters.colmap.verify), {"pycolmap": on_a_copy(load("pycolmap").geometric_verification)}
    return Case("verify", f"{len(true):,} pairs", ours, peers, error)


def cases():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for ending in READERS:
            for count in (100, 1_000, 10_000) if ending == "xlsx" else (1_000, 100_000, 1_000_000):
                yield table_case(folder, ending, count)
        yield from (writing_case(folder / "rows.csv", count) for count in (100, 10_000, 100_000))
        for ending in "jpg", "png":
            yield from (image_case(folder / f"photo.{ending}", width) for width in (320, 1_280, 4_000))
        yield from (video_case(folder / "clip.mp4", count) for count in (3, 30, 300))
        yield from (batch_case(count, "all cores") for count in (10, 100, 1_000))
        yield batch_case(1_000, "one thread", workers=1)
        yield from (easy_batch_case("all cores"), easy_batch_case("one thread", workers=1))
        yield from cluster_cases()
        yield from (verify_case(folder / f"{images}.db", images) for images in (3, 8, 24))
