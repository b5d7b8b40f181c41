"""From two photos, with nothing else known, to a depth map."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from outvote.features.pairs import match_images
from outvote.fitting.result import Fit
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.views.fundamental import Fundamental
from outvote.stereo.dense import depth, parallax

LEAST_KNOWN = 0.01  # of the pixels


@dataclass(frozen=True, eq=False)
class DepthMap:
    """A value for each pixel of the first image, NaN where unknown. It is true if enough are known.

    Attributes:
        quantity: What the values are; see the function of that name. A depth is in units of the baseline.
        fit: The relation between the images, unless they came rectified.
    """

    values: np.ndarray = field(repr=False)
    quantity: Literal["depth", "parallax", "disparity"]
    fit: Fit[Any] | None = None

    def __bool__(self) -> bool:
        return self.known >= LEAST_KNOWN

    @property
    def known(self) -> float:
        """The share of pixels that have a value."""
        return float(np.isfinite(self.values).mean())

    @property
    def reason(self) -> str:
        """The outcome, in a sentence or two."""
        if self.fit is not None and not self.fit:
            return f"No {self.quantity} map. {self.fit.reason}"
        if not self:
            return f"No {self.quantity} map: hardly any pixels look alike along their epipolar lines."
        return f"The {self.quantity} is known at {self.known:.0%} of the pixels."


def depth_from_photos(
    image1: Any,
    image2: Any,
    camera1: Any = None,
    camera2: Any = None,
    *,
    method: str = "semi-global",
    features: str = "sift",
    seed: int = 0,
) -> DepthMap:
    """Match two photos, find their geometry, and give their `depth`, or their `parallax` if no camera is known.

    Args:
        image1, image2: Gray or RGB arrays.
        camera1, camera2: Each a `Camera` or a 3×3 matrix. The second defaults to the first.
        method: As for `disparity`.
        features, seed: As for `features.match_images`.
    """
    if camera1 is None and camera2 is not None:
        raise ValueError("camera2 needs camera1 too.")
    camera2 = camera1 if camera2 is None else camera2
    relation = Fundamental if camera1 is None else RelativePose.given(camera1, camera2)
    pair = match_images(image1, image2, relation, features=features, guided=False, seed=seed)
    model: Any = pair.fit.model
    options: dict[str, Any] = {"matches": pair.inliers.points, "method": method}
    if not pair:
        values = np.full(np.shape(image1)[:2], np.nan, np.float32)
    elif camera1 is None:
        values = parallax(image1, image2, model, **options)
    else:
        values = depth(image1, image2, camera1, camera2, model.rotation, model.translation, **options)
    return DepthMap(values, "parallax" if camera1 is None else "depth", pair.fit)
