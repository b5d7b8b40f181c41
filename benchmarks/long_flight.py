"""Show how the time and memory of `outvote reconstruct` grow with the area of a flight, at a constant overlap.

The photos show rolling ground from above. They are rendered 1,000 pixels wide at most, enlarged, and given grain, so
that their files are as large as a camera's.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

# Lengths are in widths of a photo's footprint. Photos overlap by 73% along a strip, and by 60% across.
STEPS, HEIGHT, MARGIN = (0.4, 0.2), 0.8, 0.8
MOST_RENDERED = 1000


def relief(x, y):
    return 0.05 * np.sin(5 * x + np.sin(3 * y)) * np.cos(4 * y) + 0.008 * np.sin(31 * x) * np.sin(27 * y)


def ground(size, generator):
    """Noise at many scales, which is as rich in features as a field."""
    total = np.full(size[::-1], 128, np.float32)
    for scale in (3, 8, 24, 80):
        coarse = generator.normal(0, 20, (size[1] // scale, size[0] // scale)).astype(np.float32)
        total += np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))
    return total.clip(0, 255).astype(np.uint8)


def render(folder, count, width):
    generator, small = np.random.default_rng(0), min(width, MOST_RENDERED)
    columns = math.ceil(math.sqrt(2 * count))
    places = MARGIN + np.column_stack(np.divmod(np.arange(count), columns)) * STEPS
    texture = ground(tuple(((places.max(axis=0) + MARGIN) * small).astype(int).tolist()), generator)
    size, grain = (width, width * 3 // 4), generator.integers(0, 9, (width * 3 // 4, width), np.uint8)
    rows, across = (np.mgrid[: small * 3 // 4, :small].astype(np.float32) + 0.5) / small
    rays = np.array([across - 0.5, rows - 0.375, np.full_like(rows, HEIGHT)])
    for number, place in enumerate(places.tolist()):
        turn = Rotation.from_rotvec(generator.normal(0, 0.05, 3)).as_matrix().astype(np.float32)
        turned, depth = np.tensordot(turn, rays, 1), HEIGHT
        for _ in range(6):
            x, y = (place[axis] + depth * turned[axis] / turned[2] for axis in range(2))
            depth = HEIGHT - relief(x, y)
        photo = Image.fromarray(ndimage.map_coordinates(texture, [y * small, x * small], order=1, mode="mirror"))
        gray = np.minimum(np.asarray(photo.resize(size, Image.Resampling.BICUBIC)), 247) + np.roll(grain, 7 * number, 0)
        Image.fromarray(gray).convert("RGB").save(folder / f"{number:04}.jpg", quality=92)


def measure(folder, options):
    command = [sys.executable, "-m", "outvote", "reconstruct", folder / "photos", "-o", folder / "model", "--json"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE) as process:
        placed, usage = len(json.load(process.stdout)["views"]), os.wait4(process.pid, 0)[2]
    page = (folder / "model" / "index.html").stat().st_size / 1e6
    return f"{placed} | {usage.ru_utime + usage.ru_stime:.0f} s | {usage.ru_maxrss / 1024:.0f} | {page:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to the command.")
    parser.add_argument("counts", type=int, nargs="*", default=[30, 120, 500])
    parser.add_argument("--width", type=int, default=4000, help="of a photo, in pixels")
    args, options = parser.parse_known_args()
    print("| Photos | Placed | Time on all cores together | MB | The page's MB |\n|---|---|---|---|---|", flush=True)
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "photos").mkdir()
            render(Path(folder, "photos"), count, args.width)
            print(f"| {count} | {measure(Path(folder), options)} |", flush=True)


if __name__ == "__main__":
    main()
