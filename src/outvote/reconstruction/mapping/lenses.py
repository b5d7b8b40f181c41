"""Which photos share a lens, and what is believed of each lens before the images speak."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.adjustment.bundle import LensPrior
from outvote.reconstruction.linking.photos import Photo
from outvote.viewgraph.graph import Links

FOCALS = np.geomspace(0.25, 4, 57)  # in diagonals: from an action camera to a moderate telephoto
USUAL_FOCAL, LONG_FOCAL = 0.8, 2.0
DISTINCT_FOCALS = 1.5  # the ratio within which adjustment finds its way from one to the other
FIXED = 1e-9

# Standard deviations of the priors. Those of focal length and principal point are shares of the focal length and
# of the diagonal.
GUESSED_FOCAL, EXIF_FOCAL, ASPECT, PRINCIPAL_POINT, DISTORTION = 0.3, 0.02, 0.001, 0.005, (0.1, 0.03)


class Lenses:
    """`of` is each photo's lens, and `start` holds each lens's six numbers, in the order of `schur`."""

    def __init__(self, photos: Sequence[Photo], links: Links, known: Camera | None) -> None:
        groups: dict[object, int] = {}
        self.of = np.array([groups.setdefault(known or (photo.size, photo.lens), len(groups)) for photo in photos])
        self.known = known
        examples = [photos[index] for index in np.unique(self.of, return_index=True)[1]]
        self.diagonals = np.array([photo.diagonal for photo in examples])
        self.guessed = np.array([known is None and math.isnan(photo.focal) for photo in examples])
        self.start = np.array([[photo.focal, 1, *photo.middle, 0, 0] for photo in examples])
        if known is not None:
            fx, _, cx, fy, cy = known.intrinsics
            self.start[0, :4] = fx, fy / fx, cx, cy
        elif self.guessed.any():
            self.start[self.guessed, 0] = self._focal_from_geometry(links) * self.diagonals[self.guessed]

    def alternatives(self) -> list["Lenses"]:
        """These priors, then others. Two views of a plane or a turntable say nothing of the focal length."""
        options = [self]
        for focal in (USUAL_FOCAL, LONG_FOCAL):
            other = copy.deepcopy(self)
            other.start[self.guessed, 0] = focal * self.diagonals[self.guessed]
            if np.abs(np.log(other.start[:, 0] / self.start[:, 0])).max() > math.log(DISTINCT_FOCALS):
                options.append(other)
        return options

    def prior(self, noise: float, thorough: bool) -> LensPrior | None:
        """For residuals of this `noise`. Only a `thorough` adjustment frees more than focal length and k1."""
        if self.known is not None:
            return None
        deviations = np.full(self.start.shape, FIXED)
        deviations[:, 0] = self.start[:, 0] * np.where(self.guessed, GUESSED_FOCAL, EXIF_FOCAL)
        deviations[:, 4] = DISTORTION[0]
        if thorough:
            deviations[:, 1], deviations[:, 5] = ASPECT, DISTORTION[1]
            deviations[:, 2:4] = PRINCIPAL_POINT * self.diagonals[:, None]
        return LensPrior(self.start, noise / deviations)

    def _focal_from_geometry(self, links: Links) -> float:
        """The one that best turns each F into an essential matrix, whose two singular values are equal."""
        lenses = np.repeat(self.start[None], len(FOCALS), axis=0)
        lenses[:, self.guessed, 0] = np.outer(FOCALS, self.diagonals[self.guessed])
        matrices = np.array([[as_camera(lens).matrix for lens in each] for each in lenses])
        costs = 0.05 * np.log(FOCALS / USUAL_FOCAL) ** 2  # decides where the motion says nothing
        deep = sorted((pair for pair in links if not links[pair].planar), key=lambda pair: -links[pair].strength)[:100]
        for a, b in deep:
            essentials = matrices[:, self.of[b]].swapaxes(1, 2) @ links[a, b].matrix @ matrices[:, self.of[a]]
            values = np.linalg.svd(essentials, compute_uv=False)
            costs += np.log(1 - values[:, 1] / values[:, 0] + 0.01) / len(deep)
        return float(FOCALS[np.argmin(costs)])


def as_camera(lens: np.ndarray) -> Camera:
    """The camera that a lens's six numbers stand for."""
    focal, aspect, x, y, k1, k2 = lens
    return Camera([[abs(focal), 0, x], [0, abs(focal * aspect), y], [0, 0, 1]], (k1, k2, 0, 0))
