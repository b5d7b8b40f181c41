"""Show how the time and memory of `reconstruct --sparse` grow with the number of photos.

Each count runs in a process of its own, on renderings of a walk that winds around a pavilion at changing heights.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from suites.reconstruction import camera_error

import outvote as ov
from outvote.synthetic.raycasting import look_at


def walk(count):
    """The steps are so long that every photo is a key frame."""
    poses = []
    for step in range(count):
        angle, radius, height = np.radians(5.3 * step), 10 + 2 * np.sin(step / 37), 3.5 + 2 * np.sin(step / 53)
        target = np.array([0, 0, 2.2]) + 1.2 * np.sin(np.array([7, 5, 9]) * step / 23)
        poses.append(look_at(np.array([radius * np.sin(angle), -radius * np.cos(angle), height]), target))
    return ov.synthetic.render_views(poses=poses, size=(320, 240))


def measure(folder, count):
    paths = sorted(folder.iterdir())[:count]
    ov.reconstruction.reconstruct(paths[:4], dense=False)  # loads the compiled code
    wall, processor = time.perf_counter(), time.process_time()
    model = ov.reconstruction.reconstruct(paths, dense=False)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    error = camera_error(walk(count), {view.name: view.center for view in model.views})
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"| {count} | {len(model.views)} | {1e3 * error:.1f} mm | {wall:.1f} s | {processor:.1f} s | {megabytes:.0f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[125, 250, 500, 1000])
    parser.add_argument("--folder", type=Path, help="measure the first count on these renderings")
    args = parser.parse_args()
    if args.folder:
        measure(args.folder, args.counts[0])
        return
    print(
        "| Photos | Placed | Median error | Time | On all cores together | MB |\n|---|---|---|---|---|---|", flush=True
    )
    with tempfile.TemporaryDirectory() as folder:
        for number, view in enumerate(walk(max(args.counts))):
            ov.io.write_image(Path(folder, f"{number:04}.jpg"), view.image)
        for count in args.counts:
            subprocess.run([sys.executable, __file__, str(count), "--folder", folder], check=True)


if __name__ == "__main__":
    main()
