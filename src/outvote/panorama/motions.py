"""The four ways in which the photos of a panorama can be related.

Each photo has a 3×3 *placement*, which takes its homogeneous points to a common plane, or to directions in space.
A step multiplies it from the right by the identity plus a sum of `generators`.
"""

from collections.abc import Iterable

import numpy as np

from outvote.geometry.procrustes import nearest_rotation
from outvote.viewgraph.graph import Link

ENTRIES = np.eye(9).reshape(9, 3, 3)
FOCAL_LENGTHS = np.geomspace(0.3, 60, 80)  # units: diagonal fields of view from 147° to 2°


class FlatScene:
    """Any homography."""

    kind, description = "flat", "a flat scene"

    def anchor(self, links: Iterable[Link]) -> np.ndarray:
        """Return the first guess for the placement of the photo in the middle."""
        return np.eye(3)

    def generators(self, placements: np.ndarray) -> np.ndarray:
        """Return the directions in which placements can change, with shape (photos, freedoms, 3, 3)."""
        return np.tile(ENTRIES[:8], (len(placements), 1, 1, 1))

    def nearest(self, placement: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return a placement of this kind that is close to any other, at least around the `points`."""
        return placement


class AffineScan(FlatScene):
    """No perspective, as from a scanner or a very long lens."""

    kind, description = "affine", "an affine scan"

    def generators(self, placements: np.ndarray) -> np.ndarray:
        return super().generators(placements)[:, :6]

    def nearest(self, placement: np.ndarray, points: np.ndarray) -> np.ndarray:
        mapped = points @ placement.T
        return np.linalg.lstsq(points, mapped / mapped[:, 2:], rcond=None)[0].T


class ShiftedTiles(FlatScene):
    """Only a translation, as from a microscope's stage."""

    kind, description = "translation", "tiles that only shift"

    def generators(self, placements: np.ndarray) -> np.ndarray:
        return super().generators(placements)[:, [2, 5]]

    def nearest(self, placement: np.ndarray, points: np.ndarray) -> np.ndarray:
        mapped, shifted = points @ placement.T, np.eye(3)
        shifted[:, 2] += np.mean(mapped / mapped[:, 2:] - points, axis=0)
        return shifted


class RotatingCamera(FlatScene):
    """A placement is `rotation @ diag(1, 1, focal length)`."""

    kind, description = "rotation", "a rotating camera"

    def anchor(self, links: Iterable[Link]) -> np.ndarray:
        """Take the focal length with which the homographies are nearest to rotations, allowing for zoom."""
        lenses = np.ones((len(FOCAL_LENGTHS), 1, 3, 1))
        lenses[:, 0, 2, 0] = FOCAL_LENGTHS
        axes = lenses * np.array([link.matrix for link in links])
        axes /= np.linalg.norm(axes, axis=-2, keepdims=True)
        skews = np.linalg.norm(axes.swapaxes(-1, -2) @ axes - np.eye(3), axis=(-1, -2))
        # A long lens makes every turn small, so the skew is taken relative to the turn.
        turns = np.linalg.norm(axes[..., :2, 2], axis=-1) + 1e-6
        return np.diag([1, 1, FOCAL_LENGTHS[np.argmin(skews.sum(axis=1) / turns.sum(axis=1))]])

    def generators(self, placements: np.ndarray) -> np.ndarray:
        lenses = np.linalg.norm(placements, axis=1)
        turns = ENTRIES[[7, 2, 3]] - ENTRIES[[5, 6, 1]]
        return np.concatenate([turns, ENTRIES[8:]]) * (lenses[:, None, :] / lenses[:, :, None])[:, None]

    def nearest(self, placement: np.ndarray, points: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(placement, axis=0)
        return nearest_rotation(placement / lengths, may_mirror=True) * (1, 1, lengths[2] / lengths[:2].mean())
