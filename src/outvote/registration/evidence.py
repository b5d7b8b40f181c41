"""A pose is judged by the matches that support it, the surfaces that hold it, and those that contradict it.

Overlap alone proves little, since any two rooms have a floor and a wall that can be laid on each other.
"""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_2D
from outvote.numerics.triples import product, row_of
from outvote.registration.icp import Contact, align, height_slopes
from outvote.registration.scans import Scan

# A match supports a refined pose within this many voxels, which allows for the two grids.
MATCHED = 1.5
# A sample lies over the other scan, and not beside its rim, if it is within this many voxels of a sample's normal.
OVER = 0.78
# It lies on that scan within this many voxels,
ON = 0.35
# if the cosine between the normals is above this.
ALIGNED = 0.85
# It contradicts the pose from this many voxels off,
OFF = 1.0
# up to this many, beyond which it may well be another surface.
SEEN = 3.0
# Under the right pose too, this share of the samples seems to contradict: thin things are seen from both sides.
USUAL_CONFLICT = 0.02


class Evidence(NamedTuple):
    """Shares are of the smaller scan's samples."""

    pose: np.ndarray
    matches: float  # the share of them that support the pose
    overlap: float  # the share that lies on the other scan
    hold: float  # the share that, in effect, resists the easiest motion
    conflict: float  # the share that hovers over the other scan

    @property
    def strength(self) -> float:
        """Poses are ranked and accepted by this number."""
        return self.matches * math.sqrt(self.hold / (self.conflict + USUAL_CONFLICT))


def weigh(source: Scan, target: Scan, matches: np.ndarray, pose: np.ndarray, voxel: float, stride: int) -> Evidence:
    """Gather the evidence for a pose from the table of matches, and every `stride`-th sample of each scan."""
    rotation, shift = pose[:, :3], pose[:, 3]
    gaps = rotation @ matches[:3] + shift[:, None] - matches[3:6]
    share = np.count_nonzero(np.einsum("ij,ij->j", gaps, gaps) < (MATCHED * voxel) ** 2) / matches.shape[1]
    inverse = np.column_stack([rotation.T, -rotation.T @ shift])
    counts = _count(source, target, pose, voxel, stride) + _count(target, source, inverse, voxel, stride)
    return Evidence(pose, share, *counts * stride / (2 * min(len(source.points), len(target.points))))


def _count(moving: Scan, fixed: Scan, pose: np.ndarray, voxel: float, stride: int) -> np.ndarray:
    """Count the samples of one scan that overlap, hold and contradict."""
    points, normals = moving.points[::stride].copy(), moving.normals[::stride].copy()
    _, contact = align(points, normals, fixed.surface, pose, [(SEEN * voxel, 0.0)])
    products = np.zeros((6, 6))
    on, off = _classify(points, normals, pose.copy(), contact, voxel, products)
    return np.array([on, max(np.linalg.eigvalsh(products + products.T)[0] / 2, 0.0), off])


@kernel
def _classify(
    points: F64_2D, normals: F64_2D, pose: F64_2D, contact: Contact, voxel: float, products: F64_2D
) -> tuple[int, int]:
    """Count the samples on and off the other scan, and sum the normal equations of those on it.

    Their least eigenvalue is the hold (Gelfand et al. 2003). Each product takes one normal from each scan, so that
    their noise, which holds nothing, cancels. Turns are about the overlap's middle, and scaled by its radius.
    """
    on = off = 0
    mx = my = mz = squares = 0.0
    for row in range(len(points)):
        height, (x, y, z) = abs(contact.heights[row]), product(pose, row_of(points, row))
        is_over = contact.nearest[row, 0] >= 0 and contact.squares[row, 0] - height**2 < (OVER * voxel) ** 2
        off += is_over and height > OFF * voxel
        if is_over and height < ON * voxel and abs(contact.cosines[row]) > ALIGNED:
            on, mx, my, mz, squares = on + 1, mx + x, my + y, mz + z, squares + x * x + y * y + z * z
        else:
            contact.cosines[row] = 0.0
    if on < len(products):
        return on, off
    mx, my, mz = mx / on, my / on, mz / on
    factor = 1 / math.sqrt(squares / on - mx * mx - my * my - mz * mz)
    for row in range(len(points)):
        if contact.cosines[row]:
            (x, y, z), theirs = product(pose, row_of(points, row)), contact.slopes[row]
            arm, sign = ((x - mx) * factor, (y - my) * factor, (z - mz) * factor), np.sign(contact.cosines[row])
            first = height_slopes(arm, product(pose, row_of(normals, row)))
            second = height_slopes(arm, (sign * theirs[3], sign * theirs[4], sign * theirs[5]))
            for one in range(6):
                for other in range(6):
                    products[one, other] += first[one] * second[other]
    return on, off
