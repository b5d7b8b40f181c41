"""Every command as a whole process on all cores, with a warm cache, beside a script from `peer_scripts.py`.

MB is the process's peak. Errors are in the data's units or pixels: of the exact points for a fit, of the median
true shape for a detector, and of the median camera for a model. For `select` it is 1 for a wrong choice, and for
`depth` the share of pixels that are over 1 px off. `startup.py` times `demo` and `warmup`.
"""

import re
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import processes
from harness import Case
from scipy.spatial.transform import Rotation
from suites.files import write_database

import outvote as ov

SCRIPTS = str(Path(processes.__file__).with_name("peer_scripts.py"))
NOISE = 0.5
TILE = 160  # pixels
TRIANGLE = np.array([[-35, -30], [40, -10], [-10, 40]])
START_UP = "Importing outvote and loading its machine code take longer than importing the peer."
TOLD = "Open3D is told the count and the threshold. Outvote finds both from the neighbours of each point."
REPORTING = "Beside starting later, outvote writes every file's residuals and covariance as JSON; the script does not."


class Bench:
    """A folder of inputs, in which commands run."""

    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def case(self, command, size, error=None, peers=None, job=None, before=lambda: None):
        def afresh(run, *arguments):
            return lambda: (before(), run(self.folder, *arguments))[1]

        scripts = {name: afresh(processes.python, SCRIPTS, *script.split()) for name, script in (peers or {}).items()}
        job = "outvote " + (job or re.match(r"[a-z,]+( [a-z,]+(?= ))?", command)[0])
        ours, megabytes = afresh(processes.outvote, command), afresh(processes.megabytes, command)
        return Case(job, size, ours, scripts, error, START_UP, megabytes=megabytes)

    def photos(self, name, images):
        shutil.rmtree(self / name, ignore_errors=True)
        (self / name).mkdir()
        for index, image in enumerate(images):
            ov.io.write_image(self / name / f"{index:03}.jpg", image)


def numbers_after(word, count, text):
    """For each time that the word is printed, the numbers that follow it."""
    parts = re.split(rf'(?:^|\s|"){word}(?=\W+\d)', text)[1:]
    return np.array([re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", part[:1000])[:count] for part in parts], float)


def transfer_error(scenes, text):
    maps = (ov.Homography(numbers.reshape(3, 3)) for numbers in numbers_after("matrix", 9, text))
    pairs = zip(maps, scenes, strict=True)
    return np.mean([np.linalg.norm(found(one.exact[0]) - one.exact[1], axis=1).mean() for found, one in pairs])


def plane_error(scenes, text):
    planes = numbers_after("normal", 4, text).T
    if "center" in text:  # a scan's planes state a point in place of their offset
        planes[3] = -np.sum(planes[:3] * numbers_after("center", 3, text).T, axis=0)
    return np.mean([abs(scene.exact[0] @ planes[:3] + planes[3]).mean(axis=0).min() for scene in scenes])


def shape_error(truth, text):
    rows = [line.split()[: len(truth[0])] for line in text.splitlines() if re.match(r"\s*-?\d", line)]
    return np.median(abs(np.array(rows, float)[:, None] - truth).max(axis=2).min(axis=0))


def tables(bench):
    yield bench.case("plan homography --outliers 0.6", "no input")
    for count in 100, 10_000, 100_000:
        scene, size = ov.synthetic.homography(count, outliers=0.5, noise=NOISE), f"{count:,} matches in text"
        np.savetxt(bench / "matches.txt", np.hstack(scene.data), "%.3f")
        peers = {"OpenCV": "homography matches.txt"}
        yield bench.case("fit homography matches.txt", size, partial(transfer_error, [scene]), peers)
        yield bench.case("select fundamental,homography matches.txt", size, lambda text: "The homography" not in text)
        yield bench.case("compare homography matches.txt", size)
    for count in 10, 100, 1_000:
        scenes = [ov.synthetic.homography(1_000, outliers=0.5, noise=NOISE, seed=seed) for seed in range(count)]
        for index, scene in enumerate(scenes):
            np.savetxt(bench / f"{index}.txt", np.hstack(scene.data), "%.3f")
        names, size = " ".join(f"{index}.txt" for index in range(count)), f"{count:,} files of 1,000 matches"
        peers = {"OpenCV": f"homography {names}"}
        case = bench.case(f"fit homography {names}", size, partial(transfer_error, scenes), peers)
        yield replace(case, reason=REPORTING)


def clouds(bench):
    for count in 9_000, 300_000, 3_000_000:
        scenes = [ov.synthetic.plane(count // 3, outliers=0.2, noise=NOISE, seed=seed) for seed in range(3)]
        one = ov.synthetic.plane(count, outliers=0.5, noise=NOISE)
        for name, (points,) in ("one.ply", one.data), ("three.ply", ov.synthetic.combine(scenes).data):
            ov.io.write_table(bench / name, ov.io.Table(dict(zip("xyz", points.T, strict=True))))
        size = f"{count:,} points in PLY"
        yield bench.case("fit plane one.ply", size, partial(plane_error, [one]), {"Open3D": "planes one.ply"})
        peers = {"Open3D, told how many": "planes three.ply 3"}
        yield replace(bench.case("segment plane three.ply", size, partial(plane_error, scenes), peers), reason=TOLD)
        x, y = np.random.default_rng(0).uniform(-3, 3, (2, 2, count))
        z = np.sin(x * x / 2) * np.cos(x + y) + y**3 / 20
        for name, columns in ("a.ply", (y[0], z[0], x[0])), ("b.ply", (x[1], y[1], z[1])):
            ov.io.write_table(bench / name, ov.io.Table(dict(zip("xyz", columns, strict=True))))
        yield bench.case("register a.ply b.ply", size, lambda text: "every direction" not in text)


def drawings(bench):
    bench.photos("discs", (ov.synthetic.drawing([ov.Circle((20, 20), 16)], (41, 41), seed=seed) for seed in range(8)))
    bench.photos("others", (ov.synthetic.drawing([TRIANGLE + 40 + seed], (90, 90), seed=seed) for seed in range(8)))
    processes.outvote(bench.folder, "ism train discs others -o discs.npz")
    ov.io.write_image(bench / "shape.png", ov.synthetic.drawing([TRIANGLE + 50], (101, 101), noise=0))
    for across, down in (1, 1), (4, 3), (12, 10):
        size, random = f"{TILE * across}×{TILE * down}", np.random.default_rng(0)
        corners = TILE * np.array([(column, row) for row in range(down) for column in range(across)])
        middles, radii = TILE / 2 + random.random(corners.shape), random.uniform(14, 38, len(corners))
        ends = middles[:, None] + TRIANGLE[:2]
        line = ov.Line((TILE * across / 2, TILE * down / 2), (0.8, 0.6))

        def tiled(name, shapes, across=across):
            tiles = [ov.synthetic.drawing([shape], (TILE, TILE), seed=seed) for seed, shape in enumerate(shapes)]
            ov.io.write_image(bench / name, np.block([tiles[at : at + across] for at in range(0, len(tiles), across)]))

        tiled("discs.png", map(ov.Circle, middles, radii))
        tiled("triangles.png", (TRIANGLE + middle for middle in middles))
        ov.io.write_image(bench / "line.png", ov.synthetic.drawing([line], (TILE * across, TILE * down)))
        centers, sides = corners + middles, corners[:, None] + ends

        def segment_error(text, sides=sides):
            return min(shape_error(sides[:, ::order].reshape(-1, 4), text) for order in (1, -1))

        discs = partial(shape_error, np.c_[centers, radii])
        polar = partial(shape_error, [ov.hough.polar(line)])
        yield bench.case("lines line.png", size, polar, {"OpenCV": "lines line.png"})
        yield bench.case("segments triangles.png", size, segment_error, {"OpenCV": "segments triangles.png"})
        yield bench.case("circles discs.png", size, discs, {"OpenCV": "circles discs.png"})
        yield bench.case("ellipses discs.png", size, discs)
        yield bench.case("find shape.png triangles.png", size, partial(shape_error, centers))
        yield bench.case("ism detect discs.npz discs.png --scales 1.5 2.5", size)
    for count in 8, 30, 300:
        crops = (ov.synthetic.drawing([ov.Circle((20, 20), 16)], (41, 41), seed=seed) for seed in range(count))
        bench.photos("discs", crops)
        yield bench.case("ism train discs others -o discs.npz", f"{count} examples")


def photos(bench):
    for width, height in (200, 150), (640, 480), (2000, 1500):
        size, (first, second) = f"{width}×{height}", ov.synthetic.render_views(2, size=(width, height))
        x1 = np.random.default_rng(0).random((500, 2)) * (width - 1, height - 1)
        x2 = second.project(first.unproject(x1))

        def epipolar_error(text, x1=x1, x2=x2):
            lines = ov.Fundamental(numbers_after("matrix", 9, text)[-1].reshape(3, 3)).epipolar_lines(x1)
            return np.nanmedian(abs(np.sum(lines[:, :2] * x2, axis=1) + lines[:, 2]))

        (right,) = ov.synthetic.render_views(poses=[(first.rotation, first.translation - (0.5, 0, 0))], size=first.size)
        truth = 0.5 * first.K[0, 0] / first.depth
        most = int(truth.max()) // 16 * 16 + 16

        def disparity_error(_, truth=truth):
            return 1 - (abs(np.load(bench / "map.npy") - truth) <= 1)[truth > 0].mean()

        bench.photos("in", (view.image for view in (first, second, right)))
        pair, stereo = "in/000.jpg in/001.jpg", "in/000.jpg in/002.jpg"
        yield bench.case(f"match {pair}", size, epipolar_error, {"OpenCV": f"match {pair}"})
        command = f"depth {stereo} --rectified --max-disparity {most} -o map.npy"
        yield bench.case(command, size, disparity_error, {"OpenCV": f"depth {stereo} {most} map.npy"})
    for count, size in (2, (480, 360)), (4, (960, 720)), (8, (2000, 1500)):
        turns = Rotation.from_euler("z", 28 * (np.arange(count)[:, None] - count // 2), degrees=True).as_matrix()
        poses = [(rotation, -rotation @ first.center) for rotation in first.rotation @ turns]
        bench.photos("in", (view.image for view in ov.synthetic.render_views(size=size, poses=poses)))
        label, peers = f"{count} photos of {size[0]}×{size[1]}", {"OpenCV": "stitch in out.jpg"}
        yield bench.case("stitch in -o out.jpg", label, peers=peers, job="stitch")


def camera_error(views, path, _):
    import pycolmap

    images = [image for image in pycolmap.Reconstruction(path).images.values() if image.has_pose]
    found = np.array([image.projection_center() for image in images])
    true = np.array([views[int(image.name[:3])].center for image in images])
    errors = np.linalg.norm(ov.fit(ov.Similarity, found, true, method="least_squares").model(found) - true, axis=1)
    return np.median([*errors, *[np.inf] * (len(views) - len(errors))])


def walks(bench):
    for count in 3, 10, 100:
        frames = ov.synthetic.render_views(count, size=(320, 240), step=0.2, moving=2)
        bench.photos("in", (view.image for view in frames))
        yield bench.case("motions in", f"{count} frames of 320×240")
    for count, step in (4, 6), (8, 4), (40, 2):
        views = ov.synthetic.render_views(count, size=(400, 300), step=step)
        bench.photos("in", (view.image for view in views))
        size, error = f"{count} photos of 400×300", partial(camera_error, views, bench / "out" / "colmap")
        peers, clear = {"COLMAP": "reconstruct in out"}, partial(shutil.rmtree, bench / "out", ignore_errors=True)
        yield bench.case("reconstruct in -o out --sparse", size, error, peers, "reconstruct --sparse", clear)
    for images in 3, 15, 45:
        write_database(original := bench / f"{images}.db", images)
        size, restore = f"{images * (images - 1) // 2:,} pairs", partial(shutil.copy, original, bench / "work.db")
        yield bench.case("verify work.db", size, peers={"COLMAP": "verify work.db"}, before=restore)


def cases():
    for group in tables, clouds, drawings, photos, walks:
        with tempfile.TemporaryDirectory() as folder:
            yield from group(Bench(Path(folder)))
