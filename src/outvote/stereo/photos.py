"""From two photos, with nothing else known, to a depth map."""

import math
from typing import Any

import numpy as np

from outvote.features.pairs import match_images
from outvote.fitting.fit import fit
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.views.fundamental import Fundamental
from outvote.stereo.dense import depth, parallax
from outvote.stereo.result import DepthMap

ROUGH_TOLERANCE = 0.002  # of the image's diagonal: the error that a slightly wrong focal length and distortion leave
ROUGH_SHARE = 0.9  # of the fundamental matrix's inliers, which rough cameras must explain within that


def depth_from_photos(
    image1: Any,
    image2: Any,
    camera1: Any = None,
    camera2: Any = None,
    *,
    rough: bool = False,
    method: str = "semi-global",
    features: str = "sift",
    seed: int = 0,
) -> DepthMap:
    """Match two photos, find their geometry, and give their `depth`, or their `parallax` if no camera is known.

    Args:
        image1, image2: Gray or RGB arrays.
        camera1, camera2: Each a `Camera` or a 3×3 matrix. The second defaults to the first.
        rough: Whether the cameras are only estimates, as from EXIF. If the photos contradict them, they are not used.
        method: As for `disparity`.
        features, seed: As for `features.match_images`.
    """
    if camera1 is None and camera2 is not None:
        raise ValueError("camera2 needs camera1 too.")
    camera2 = camera1 if camera2 is None else camera2
    calibrated = None if camera1 is None else RelativePose.given(camera1, camera2)
    relation = Fundamental if calibrated is None or rough else calibrated
    pair = match_images(image1, image2, relation, features=features, guided=False, seed=seed)
    found, matches = pair.fit, pair.inliers.points
    if rough and calibrated is not None:
        pose = fit(calibrated, *pair.putative.points, quality=pair.putative.quality, seed=seed)
        near = pose.residuals <= max(ROUGH_TOLERANCE * math.hypot(*np.shape(image1)[:2]), found.threshold)
        if pose and not found:
            found, matches = pose, pair.putative[pose.inliers].points
        elif pose and near[found.inliers].mean() >= ROUGH_SHARE:
            found = pose
        else:
            camera1 = None
    model: Any = found.model
    options: dict[str, Any] = {"matches": matches, "method": method}
    if not found:
        values = np.full(np.shape(image1)[:2], np.nan, np.float32)
    elif camera1 is None:
        values = parallax(image1, image2, model, **options)
    else:
        values = depth(image1, image2, camera1, camera2, model.rotation, model.translation, **options)
    return DepthMap(values, "parallax" if camera1 is None else "depth", found)
