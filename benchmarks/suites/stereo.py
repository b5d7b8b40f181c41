"""`stereo.disparity` and `stereo.depth` on rendered pairs. Errors are the share of pixels unknown or over 1 px off."""

from functools import partial

import numpy as np
from harness import Case

import outvote as ov
from outvote.features.pixels import as_gray

BASELINE = 0.5


def opencv(left, right, most):
    import cv2

    matcher = cv2.StereoSGBM_create(0, most, 3, 72, 288, 1, 15, 5, 100, 2, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    found = matcher.compute(*(np.pad(image, ((0, 0), (most, 0)), mode="edge") for image in (left, right)))[:, most:]
    return np.where(found >= 0, found / 16, np.nan)


def cases():
    for size in (160, 120), (640, 480), (2000, 1500):
        first = ov.synthetic.render_views(1, size=size)[0]
        pose = first.rotation, first.translation - (BASELINE, 0, 0)
        left, right = as_gray(first.image), as_gray(ov.synthetic.render_views(poses=[pose], size=size)[0].image)
        reach = BASELINE * first.K[0, 0]
        truth = reach / first.depth
        most = int(truth.max()) // 16 * 16 + 16
        label = f"{size[0]}×{size[1]}, {most} disparities"

        def error(found, truth=truth):
            return 1 - (abs(found - truth) <= 1)[truth > 0].mean()

        for method in "semi-global", "scanline":
            ours = partial(ov.stereo.disparity, left, right, max_disparity=most, method=method, workers=1)
            yield Case(f"disparity, {method}", label, ours, {"OpenCV SGBM": partial(opencv, left, right, most)}, error)
        ours = partial(ov.stereo.depth, left, right, first.K, first.K, np.eye(3), (-BASELINE, 0, 0))
        yield Case("depth", label, ours, error=lambda z, error=error, reach=reach: error(reach / z))
