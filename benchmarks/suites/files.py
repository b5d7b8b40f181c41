"""Readers, batches and the verification of COLMAP databases. Batches use every core, and so does pycolmap."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from harness import Case
from PIL import Image

import outvote as ov


def open3d_points(path):
    import open3d

    return np.asarray(open3d.io.read_point_cloud(str(path)).points)


def laspy_points(path):
    import laspy

    return laspy.read(path).xyz


def opencv_image(path):
    import cv2

    return cv2.imread(str(path))


def table_case(path, count):
    points = ov.synthetic.plane(count).data[0].round(3)
    ov.io.write_table(path, ov.io.Table(dict(zip("xyz", points.T, strict=True))))
    peers = {
        ".csv": {"NumPy": lambda: np.loadtxt(path, delimiter=",", skiprows=1)},
        ".ply": {"Open3D": lambda: open3d_points(path)},
        ".laz": {"laspy": lambda: laspy_points(path)},
    }
    return Case(
        f"read {path.suffix}",
        f"{count:,} points",
        lambda: ov.io.read_table(path).numbers("x,y,z"),
        peers.get(path.suffix, {}),
        lambda read: np.abs(read - points).max(),
    )


def image_case(path, width):
    noise = np.random.default_rng(0).integers(0, 255, (width * 3 // 32, width // 8, 3), np.uint8)
    Image.fromarray(noise).resize((width, width * 3 // 4)).save(path)
    return Case("read .jpg", f"{width} px wide", lambda: ov.io.read_image(path), {"OpenCV": lambda: opencv_image(path)})


def batch_case(count, job="fit_batch Fundamental", **options):
    pairs = [ov.synthetic.fundamental(1_000, outliers=0.5, seed=seed).data for seed in range(count)]
    return Case(
        job,
        f"{count:,} pairs of 1,000 matches",
        lambda: list(ov.fit_batch(ov.Fundamental, pairs, progress=False, **options)),
        {"a loop of fit": lambda: [ov.fit(ov.Fundamental, *pair) for pair in pairs]},
    )


def cluster_cases():
    """With one worker, the excess over the loop is the overhead: of each chunk, and then of each problem."""
    import distributed

    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for size in (1, 256):
            executor = client.get_executor(pure=False)
            yield batch_case(512, f"fit_batch on Dask, chunks of {size}", executor=executor, chunk_size=size)


def verify_case(path, images):
    import pycolmap

    pycolmap.logging.minloglevel = 2
    pycolmap.set_random_seed(0)
    options = {"num_rigs": 1, "num_frames_per_rig": images, "num_points3D": 1_000, "num_points2D_without_point3D": 0}
    with pycolmap.Database.open(path) as database:
        scene = pycolmap.synthesize_dataset(pycolmap.SyntheticDatasetOptions(**options), database)
        pycolmap.synthesize_noise(pycolmap.SyntheticNoiseOptions(point2D_stddev=0.5), scene, database)
        database.clear_two_view_geometries()
        for pair, matches in zip(*database.read_all_matches(), strict=True):
            matches[::3, 1] = np.roll(matches[::3, 1], 1)  # a third are wrong
            database.delete_matches(*pycolmap.pair_id_to_image_pair(pair))
            database.write_matches(*pycolmap.pair_id_to_image_pair(pair), matches)

    def on_a_copy(verify):
        return lambda: verify(shutil.copy(path, path.with_suffix(".copy")))

    peers = {"pycolmap": on_a_copy(pycolmap.geometric_verification)}
    return Case("verify", f"{images * (images - 1) // 2:,} pairs", on_a_copy(ov.adapters.colmap.verify), peers)


def cases():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (1_000, 100_000, 1_000_000):
            yield from (
                table_case(folder / f"points.{ending}", count) for ending in ("csv", "npy", "ply", "pcd", "laz")
            )
        yield from (table_case(folder / "points.xlsx", count) for count in (100, 1_000, 10_000))
        yield from (image_case(folder / "photo.jpg", width) for width in (320, 1_280, 4_000))
        yield from map(batch_case, (10, 100, 1_000))
        yield from cluster_cases()
        yield from (verify_case(folder / f"{images}.db", images) for images in (3, 8, 24))
