"""SIFT features (Lowe 2004), found by OpenCV."""

from typing import Any

import numpy as np

from outvote.features.pixels import as_gray, check_count
from outvote.features.records import Features
from outvote.io import require

CONTRAST = 0.02  # half of OpenCV's default, so that dim images have features; the strongest are kept anyway
# OpenCV doubles the image, where pixel u shows u / 2 - 1 / 4, and reports u / 2.
DOUBLING_SHIFT = 0.25
MOST_PIXELS = 3_200_000  # the pyramid takes 230 bytes a pixel, so a larger image is reduced first


def sift(image: Any, max_features: int = 4000) -> Features:
    """The strongest SIFT features of an image, with RootSIFT descriptors (Arandjelović and Zisserman 2012).

    They survive rotation, zoom and a change of viewpoint. This needs the `photos` extra.
    """
    cv2, gray = require("cv2", "photos"), as_gray(image)
    check_count(max_features)
    size = np.array(gray.shape[::-1])
    if gray.size > MOST_PIXELS:
        reduced = np.ceil(size * np.sqrt(MOST_PIXELS / gray.size)).astype(int)
        gray = cv2.resize(gray, reduced.tolist(), interpolation=cv2.INTER_AREA)
    zoom = size / gray.shape[::-1]
    keypoints, histograms = cv2.SIFT_create(int(max_features), contrastThreshold=CONTRAST).detectAndCompute(gray, None)
    if not keypoints:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.float32), np.empty(0))
    table = np.array([(*point.pt, point.size, point.angle, -point.response) for point in keypoints])
    descriptors = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    found = Features((table[:, :2] - DOUBLING_SHIFT + 0.5) * zoom - 0.5, descriptors, table[:, 2] * zoom.mean())
    return found[np.lexsort(table.T)[:max_features]]
