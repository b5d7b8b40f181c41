"""Which photos share a lens, and what is known of each lens before the images are used."""

import math
from collections.abc import Sequence

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.adjustment.bundle import LensPrior
from outvote.reconstruction.linking.photos import Photo

# The focal length of most photos, in diagonals: 35 mm on a full frame.
USUAL_FOCAL = 0.8
# Starts for an unknown one, in diagonals. Adjustment finds its way over the factor of 1.6 to the nearest.
FOCALS = 0.8, 2.0, 0.35, 5.0
# The standard deviation of the logarithm of a focal length that nothing tells. Two cover wide angles and telephotos.
GUESSED_FOCAL = 0.7
# The same for one from EXIF, which is rounded, and does not follow the focus.
EXIF_FOCAL = 0.02
# Errors of neighbouring features are alike, so the images seem this many times surer than they are. EXIF keeps up.
OVERCONFIDENCE = 5.0
# The standard deviation of the pixels' aspect ratio, which resizing to whole pixels changes.
ASPECT = 0.001
# That of the principal point, in diagonals.
PRINCIPAL_POINT = 0.005
# Those of the radial coefficients k1 and k2.
DISTORTION = 0.1, 0.03
# The deviation of a number that must not move.
FIXED = 1e-9
# Fewer views of one lens do not determine its principal point, which then only absorbs other errors.
FEWEST_VIEWS_FOR_ALL = 3


class Lenses:
    """A lens is six numbers, in the order of `schur`, and `start` has a row for each that a model may need.

    Photos of one size with the same EXIF camera and setting form a group. `shared` is the lens of each photo's group,
    and `own` the one that it gets if the images show that it differs.
    """

    def __init__(self, photos: Sequence[Photo], known: Camera | None) -> None:
        groups: dict[object, int] = {}
        self.shared = np.array(
            [groups.setdefault(known or (photo.size, photo.tags.lens), len(groups)) for photo in photos]
        )
        self.own, self.known = len(groups) + np.arange(len(photos)), known
        examples = [*(photos[index] for index in np.unique(self.shared, return_index=True)[1]), *photos]
        self.diagonals = np.array([photo.diagonal for photo in examples])
        self.guessed = np.array([known is None and math.isnan(photo.focal) for photo in examples])
        self.start = np.array([[photo.focal, 1, *photo.middle, 0, 0] for photo in examples])
        self.start[self.guessed, 0] = USUAL_FOCAL * self.diagonals[self.guessed]
        if known is not None:
            fx, _, cx, fy, cy = known.intrinsics
            self.start[:, :4] = fx, fy / fx, cx, cy

    def prior(self, lenses: np.ndarray, noise: float, free: np.ndarray, whole: np.ndarray | None = None) -> LensPrior:
        """Return the prior around these `lenses`. Only those in the mask `whole` free more than focal length and k1.

        The focal length is log-normal. EXIF's has heavy tails: the further the images take it, the less EXIF counts.
        """
        mean, focals = self.start.copy(), lenses[:, 0]
        offsets = np.log(focals / self.start[:, 0])
        by_exif = np.minimum(np.hypot(EXIF_FOCAL, offsets / 2) / OVERCONFIDENCE, GUESSED_FOCAL)
        spread = np.where(self.guessed, GUESSED_FOCAL, by_exif)
        deviations = np.full(lenses.shape, FIXED)
        mean[:, 0], deviations[:, 0], deviations[:, 4] = focals * (1 - offsets), focals * spread, DISTORTION[0]
        if whole is not None:
            deviations[whole, 1], deviations[whole, 5] = ASPECT, DISTORTION[1]
            deviations[whole, 2:4] = PRINCIPAL_POINT * self.diagonals[whole, None]
        return LensPrior(np.where(deviations == FIXED, lenses, mean), noise / deviations, free & (self.known is None))


def as_camera(lens: np.ndarray) -> Camera:
    """Return the camera that a lens's six numbers stand for."""
    focal, aspect, x, y, k1, k2 = lens
    return Camera([[focal, 0, x], [0, abs(focal * aspect), y], [0, 0, 1]], (k1, k2, 0, 0))
