"""Matches between two images of 1024×768 pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.geometry.points import homogeneous
from outvote.models.flats.line import Line
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography
from outvote.models.views.line_pair import LinePair
from outvote.synthetic.scene import Scene, corrupt

IMAGE = (0, 0), (1024, 768)
INTRINSICS = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
# The nearest and farthest point. With the baseline of 1.5, their parallax differs by hundreds of pixels.
DEPTHS = 4.0, 12.0


@dataclass(frozen=True)
class TwoViews:
    """These matches are exact. The `points` are in camera 1's frame, and `X2 = rotation @ X1 + translation`."""

    x1: np.ndarray
    x2: np.ndarray
    points: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    homography: Homography  # of the plane


def two_views(generator: np.random.Generator, count: int, coplanar: float = 0.0, baseline: float = 1.5) -> TwoViews:
    """Generate two cameras that look at one volume. A share of the points lies on a tilted plane through it."""
    rotation = Rotation.from_rotvec(generator.normal(0, 0.08, 3)).as_matrix()
    direction = generator.normal(size=3) * (1, 1, 0.4)
    translation = baseline * direction / np.linalg.norm(direction)
    plane = np.append(generator.uniform(-0.4, 0.4, 2), 1) / np.mean(DEPTHS)  # plane @ X = 1
    x1 = generator.uniform(*IMAGE, (count, 2))
    rays = homogeneous(x1) @ np.linalg.inv(INTRINSICS).T
    depths = np.where(np.arange(count) < coplanar * count, 1 / (rays @ plane), generator.uniform(*DEPTHS, count))
    points = rays * depths[:, None]
    seen = (points @ rotation.T + translation) @ INTRINSICS.T
    matrix = INTRINSICS @ (rotation + np.outer(translation, plane)) @ np.linalg.inv(INTRINSICS)
    return TwoViews(x1, seen[:, :2] / seen[:, 2:], points, rotation, translation, Homography(matrix / matrix[2, 2]))


def homography(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, seed: int = 0) -> Scene:
    """Generate two views of a plane."""
    generator = np.random.default_rng(seed)
    views = two_views(generator, count, coplanar=1.0)
    return corrupt(generator, views.homography, [views.x1, views.x2], [IMAGE, IMAGE], outliers, noise)


def fundamental(
    count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, coplanar: float = 0.0, seed: int = 0
) -> Scene:
    """Generate two views of a volume. The share `coplanar` of its points lies on one plane."""
    generator = np.random.default_rng(seed)
    views, inverse = two_views(generator, count, coplanar), np.linalg.inv(INTRINSICS)
    matrix = inverse.T @ np.cross(np.eye(3), views.translation) @ views.rotation @ inverse
    model = Fundamental(matrix / np.linalg.norm(matrix))
    return corrupt(generator, model, [views.x1, views.x2], [IMAGE, IMAGE], outliers, noise)


def line_pair(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, seed: int = 0) -> Scene:
    """Generate two views of a line."""
    generator = np.random.default_rng(seed)
    start, end = generator.uniform((0, 0), (200, 768)), generator.uniform((824, 0), (1024, 768))
    x1 = start + generator.random((count, 1)) * (end - start)
    x2 = two_views(generator, 1).homography(x1)
    lines = [Line(x[0], (x[1] - x[0]) / np.linalg.norm(x[1] - x[0])) for x in (x1, x2)]
    return corrupt(generator, LinePair(*lines), [x1, x2], [IMAGE, IMAGE], outliers, noise)
