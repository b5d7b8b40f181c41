"""A reconstruction that is made by hand, for the tests of its files and its viewer."""

import dataclasses

import numpy as np
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.reconstruction import Cloud, Patch, Reconstruction, View

K = [[500, 0, 319.5], [0, 510, 239.5], [0, 0, 1]]
MARKUP = "</script><b>é.jpg"


def make_model(camera=None):
    """Points behind a square whose texture is red at the top and blue below."""
    camera, points = camera or ov.Camera(K), np.random.default_rng(0).uniform([-1, -1, -1], [1, 1, -0.1], (50, 3))
    views = []
    for index, name in enumerate(["a b.jpg", MARKUP, "c.jpg"]):
        rotation = Rotation.from_euler("xy", [180, 10 * index - 10], degrees=True).as_matrix()
        rows = np.arange(50)[::-1][: 50 - 10 * index]
        view = View(name, (640, 480), camera, rotation, np.array([0, 0, 4.0]), None, rows)
        views.append(dataclasses.replace(view, pixels=view.project(points[rows])))
    uv = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    texture = np.repeat(np.array([[[255, 0, 0]] * 32, [[0, 0, 255]] * 32], np.uint8), 16, axis=0)
    patch = Patch(np.column_stack([2 * uv - 1, np.zeros(4)]), np.array([[0, 1, 2], [0, 2, 3]]), uv, texture)
    cloud = Cloud(points, np.arange(150, dtype=np.uint8).reshape(50, 3))
    return Reconstruction("ok", "Placed.", tuple(views), {"blurred.jpg": "Why."}, cloud, cloud, (patch,))
