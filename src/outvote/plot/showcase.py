"""The demo's picture: from matches, through epipolar lines, to a 3D model."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from PIL import Image
from scipy.ndimage import minimum_filter

from outvote.features.pairs import ImagePair
from outvote.io.files import PathLike
from outvote.plot.canvas import figure
from outvote.plot.pairs import epipolar_lines, matches
from outvote.plot.plan import PYRAMID
from outvote.reconstruction.result import Reconstruction

BACKGROUND = 17, 21, 28
TEXT = "#e8ecf1"
CAMERA = "#ffd166"
# Pixels of the model's picture, which is then halved to smooth its dots.
WIDTH = 1500
HEIGHT = 1200
FOCAL_LENGTH = 1600
# The model is seen from behind the middle camera: to its right, above and back, in distances to what it looks at.
EYE = 0.12, 0.62, 0.9
DOT = 3  # pixels across for each point


def showcase(path: PathLike, image1: Any, image2: Any, pair: ImagePair, model: Reconstruction) -> None:
    """Write the three stages side by side."""
    with figure(path, (15, 6.35), dpi=110) as canvas:
        canvas.set_facecolor(tuple(np.divide(BACKGROUND, 255)))
        panels = canvas.subplot_mosaic("ac;bc")
        matches(image1, image2, *pair.inliers.points, ax=panels["a"])
        epipolar_lines(image1, image2, pair.fit.model, *pair.inliers.points, ax=panels["b"])
        _bird_view(model, panels["c"])
        titles = f"{len(pair.inliers):,} matches", "Their geometry", f"{len(model.views)} cameras and a 3D model"
        for name, title in zip("abc", titles, strict=True):
            panels[name].set_title(title, loc="left", color=TEXT, fontsize=14)


def _bird_view(model: Reconstruction, ax: Any) -> None:
    cloud, middle = model.dense or model.sparse, model.views[len(model.views) // 2]
    distance = np.median(middle.to_camera(model.sparse.points[middle.points])[:, 2])
    right, up = middle.rotation[0], np.array([0, 1.0, 0])
    back = np.cross(right, up)
    eye = middle.center + distance * (EYE @ np.array([right, up, back]))
    forward = middle.center + 1.1 * distance * middle.rotation[2] - eye
    across = np.cross(forward, up)
    rotation = np.array([axis / np.linalg.norm(axis) for axis in (across, np.cross(forward, across), forward)])

    def project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = (points - eye) @ rotation.T
        return FOCAL_LENGTH * seen[..., :2] / seen[..., 2:] + (WIDTH / 2, HEIGHT / 2), seen[..., 2]

    ax.imshow(_splat(*project(cloud.points), cloud.colors), extent=(0, WIDTH, HEIGHT, 0))
    outlines = list(project(model.outlines()[:, PYRAMID])[0])
    ax.add_collection(LineCollection(outlines, colors=CAMERA, linewidths=1), autolim=False)
    ax.set_axis_off()


def _splat(pixels: np.ndarray, depths: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Each pixel takes the colour of the nearest dot that covers it."""
    order = np.flatnonzero((depths > 0) & np.all((pixels >= 0) & (pixels < (WIDTH, HEIGHT)), axis=1))
    order = order[np.argsort(depths[order])]
    nearest = np.full((HEIGHT, WIDTH), len(order))
    np.minimum.at(nearest, tuple(pixels[order, ::-1].astype(int).T), np.arange(len(order)))
    palette = np.vstack([colors[order], BACKGROUND]).astype(np.uint8)
    return np.asarray(Image.fromarray(palette[minimum_filter(nearest, DOT)]).reduce(2))
