"""Matches across three images of 1024×768 pixels."""

import numpy as np

from outvote.geometry.cameras import Camera
from outvote.models.views.homography_pair import HomographyPair
from outvote.models.views.trifocal import Trifocal
from outvote.synthetic.scene import Scene, corrupt
from outvote.synthetic.two_views import IMAGE, INTRINSICS, two_views


def homography_pair(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, seed: int = 0) -> Scene:
    """Generate three views of a plane."""
    generator = np.random.default_rng(seed)
    views, third = two_views(generator, count, coplanar=1.0), two_views(generator, 0).homography
    model = HomographyPair(views.homography, third)
    return corrupt(generator, model, [views.x1, *model(views.x1)], [IMAGE] * 3, outliers, noise)


def trifocal(
    count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, coplanar: float = 0.0, seed: int = 0
) -> Scene:
    """Generate three views of a volume. The share `coplanar` of its points lies on one plane."""
    generator = np.random.default_rng(seed)
    second, third = two_views(generator, count, coplanar), two_views(generator, 0)
    x3 = Camera(INTRINSICS).project(second.points @ third.rotation.T + third.translation)
    inverse = np.linalg.inv(INTRINSICS)
    cameras = [INTRINSICS @ np.column_stack([view.rotation @ inverse, view.translation]) for view in (second, third)]
    model = Trifocal(np.array([np.eye(3, 4), *cameras]))
    return corrupt(generator, model, [second.x1, second.x2, x3], [IMAGE] * 3, outliers, noise)
