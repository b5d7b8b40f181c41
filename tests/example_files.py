"""Small generated files, under the names that the manual's commands use."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scanned import room_faces, scan

import outvote as ov
from outvote.io.images.video import encode

SIZE = 320, 240
K = np.array([[1200, 0, 960], [0, 1200, 540], [0, 0, 1]])
HOUSE = np.array([(16, 2), (30, 14), (26, 14), (26, 30), (6, 30), (6, 14), (2, 14)])
KEY = np.array([(-30, -35), (28, -30), (32, -8), (-6, -10), (12, 38), (-34, 30)])

MAKERS = {}


def make(word):
    """Make the file or folder that a word of a command names, if it is an input and is not there yet."""
    if word in MAKERS:
        path = Path(word.partition("/")[0])
        if not path.exists():
            if "/" in word:
                path.mkdir()
            MAKERS[word](path)


def makes(*names):
    """Register a function of the path, and optionally of its name's place in this list."""

    def register(maker):
        for index, name in enumerate(names):
            MAKERS[name] = lambda path, index=index: maker(*(path, index)[: maker.__code__.co_argcount])
        return maker

    return register


def write_rows(path, names, *arrays):
    ov.io.write_table(path, ov.io.Table(dict(zip(names.split(), np.column_stack(arrays).T, strict=True))))


def write_images(folder, images, ending="jpg"):
    for index, image in enumerate(images):
        ov.io.write_image(folder / f"{index}.{ending}", image)


def write_video(path, images):
    with path.open("wb") as stream:
        encode(stream, "mp4", iter(images), 15)


@cache
def walk():
    return ov.synthetic.render_views(3, size=SIZE)


@cache
def traffic():
    return [view.image for view in ov.synthetic.render_views(6, size=SIZE, step=1.0, moving=1)]


def pan():
    picture = walk()[0].image
    return [picture[:, left : left + 200] for left in range(0, 121, 20)]


@makes("points.csv", "points.txt")
def line(path):
    write_rows(path, "x y", *ov.synthetic.line().data)


@makes("survey.xlsx")
def circle(path):
    write_rows(path, "east north", *ov.synthetic.circle(noise=0.02).data)


@makes("curve.csv", "readings.csv")
def curve(path):
    write_rows(path, "x y", *ov.synthetic.polynomial(degree=3).data)


@makes("drawing.csv", "measured.csv")
def holes(path, index):
    points = np.random.default_rng(0).uniform(0, 100, (60, 2))
    write_rows(path, "x y", [points[:50], 3 * points[10:] + 7][index])


@makes("matches.csv")
def matches(path):
    write_rows(path, "x1 y1 x2 y2", *ov.synthetic.relative_pose(400, camera=K, coplanar=0.6).data)


@makes("K.txt", "camera.txt")
def camera(path, index):
    np.savetxt(path, walk()[0].K if index else K)


@makes("pairs/*.npz")
def pairs(folder):
    for seed in range(2):
        x1, x2 = ov.synthetic.fundamental(seed=seed).data
        np.savez(folder / f"{seed}.npz", x1=x1, x2=x2)


@makes("database.db")
def database(path):
    pycolmap = pytest.importorskip("pycolmap")
    with pycolmap.Database.open(path) as stored:
        lens = pycolmap.Camera(model="SIMPLE_PINHOLE", width=1024, height=768, params=(900, 512, 384))
        lens_id = stored.write_camera(lens)
        ids = [stored.write_image(pycolmap.Image(name=name, camera_id=lens_id)) for name in "ab"]
        for image, points in zip(ids, ov.synthetic.fundamental().data, strict=True):
            stored.write_keypoints(image, np.float32(points))
        stored.write_matches(*ids, np.uint32([(index, index) for index in range(len(points))]))


@makes("a.ply", "b.ply", "scan.ply", "scan.laz", "room.ply")
def room(path, seed):
    write_rows(path, "x y z", scan(room_faces(0), 8000, 0.003, seed)[0])


@makes("clouds/*.ply")
def rooms(folder):
    for seed in range(2):
        room(folder / f"{seed}.ply", seed)


@makes("depth1.png", "depth2.png")
def depth(path, index):
    """These are millimetres, from a camera with the Kinect's focal length and size."""
    view = ov.synthetic.render_views(2, focal_length=585)[index]
    ov.io.write_image(path, np.nan_to_num(1000 * view.depth, posinf=0).astype(np.uint16))


@makes("first.jpg", "second.jpg")
@makes("left.jpg", "right.jpg")
@makes("a.jpg", "b.jpg")
@makes("frame1.png", "frame2.png")
@makes("facade.jpg", "road.jpg")
def photo(path, index):
    ov.io.write_image(path, walk()[index].image)


@makes("left.png", "right.png")
def rectified(path, index):
    ov.io.write_image(path, walk()[0].image[:, 8 * index :][:, :300])


@makes("photos/")
def photos(folder):
    write_images(folder, [view.image for view in walk()])


@makes("gcp_list.txt")
def control(path):
    points = walk()[1].unproject([[120, 200], [200, 205], [160, 225], [150, 130], [185, 150]])
    marks = [
        f"{500_000 + x} {y} {z} {u} {v} {index}.jpg p{number}"
        for index, view in enumerate(walk())
        for number, ((x, y, z), (u, v)) in enumerate(zip(points, view.project(points), strict=True))
    ]
    path.write_text("\n".join(["WGS84 UTM 32N", *marks]))


@makes("pan/", "scans/", "photos/*.jpg")
def tiles(folder):
    write_images(folder, pan()[::6])


@makes("walk.mp4", "street.mp4", "pan.mp4")
def video(path, index):
    write_video(path, [lambda: [view.image for view in walk()], traffic, pan][index]())


@makes("before.jpg", "after.jpg")
def frame(path, index):
    ov.io.write_image(path, traffic()[3 * index])


@makes("frames/")
def frames(folder):
    """The example skips the first hundred."""
    for index, image in enumerate([traffic()[0][:8, :8]] * 100 + traffic()):
        ov.io.write_image(folder / f"{index:03}.png", image)


@makes("coins.jpg", "plates.jpg", "drawer.jpg", "street.jpg")
def drawing(path, index):
    shape = [ov.Circle((150, 110), 40), ov.Ellipse((150, 110), (70, 40), 20), KEY + (150, 110), 1.5 * HOUSE + 60][index]
    ov.io.write_image(path, ov.synthetic.drawing([shape], SIZE))


@makes("key.png")
def key(path):
    ov.io.write_image(path, ov.synthetic.drawing([KEY + 50], (101, 101)))


@makes("cars/", "masks/")
def positives(folder, is_mask):
    images = [ov.synthetic.drawing([HOUSE], (32, 32), seed=seed) for seed in range(8)]
    write_images(folder, [np.uint8(255) * (image > 174) if is_mask else image for image in images], "png")


@makes("streets/")
def negatives(folder):
    write_images(folder, [ov.synthetic.drawing([ov.Circle((30, 30), 8 + 2 * n)], (60, 60), seed=n) for n in range(8)])
