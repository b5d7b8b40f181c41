"""Cameras for images of 1024×768 pixels, and the errors of poses."""

import numpy as np
from scipy.spatial.transform import Rotation

import outvote as ov

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
CENTER = 512, 384
LONG = ov.Camera.pinhole(10_000, CENTER)
LENSES = {
    "skewed": ov.Camera([[900, 40, 480], [0, 700, 400], [0, 0, 1]]),
    "distorted": ov.Camera(K, [-0.25, 0.08, 0.001, -0.002]),
    "fisheye": ov.Camera.fisheye([[330, 0, 512], [0, 330, 384], [0, 0, 1]], [-0.02, 0.01, 0, 0]),
    "equirectangular": ov.Camera.equirectangular(1024, 768),
}


def turn_error(model, truth):
    return np.degrees(Rotation.from_matrix(model.rotation @ truth.rotation.T).magnitude())


def direction_error(model, truth):
    return np.degrees(np.arccos(min(model.translation @ truth.translation, 1)))
