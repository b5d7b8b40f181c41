"""A model has no ends, but the points of a structure say where it is."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from outvote.models.curved.cone import Cone
from outvote.models.curved.cylinder import Cylinder
from outvote.models.flats.plane import Plane
from outvote.numerics import null_space
from outvote.spatial.voxels import firsts, voxel_labels

# A plane's members are thinned on a grid with this many cells along its length, so that its area is quick to find.
CELLS = 60
# A triangle is a hole if a side is this many times as long as is usual at both its ends. Random points leave such gaps.
LONGEST_SIDE = 4.0


class Extent(NamedTuple):
    """It says where the members of a structure are.

    Attributes:
        center: Their mean.
        outline: For a plane, the corners of their convex hull on it, in order.
        area: For a plane, the area that they cover, without holes and bays.
        ends: For a cylinder or a cone, the two points of its axis between which they lie.
    """

    center: np.ndarray
    outline: np.ndarray | None = None
    area: float | None = None
    ends: np.ndarray | None = None


def extent_of(model: Any, points: np.ndarray) -> Extent:
    """Return the extent of a structure with these members."""
    center = np.einsum("ij->j", points) / len(points)  # several times as fast as `mean`
    if isinstance(model, (Cylinder, Cone)):
        origin = model.point if isinstance(model, Cylinder) else model.apex
        heights = (points - origin) @ model.direction
        return Extent(center, ends=origin + np.outer([heights.min(), heights.max()], model.direction))
    if not isinstance(model, Plane):
        return Extent(center)
    center, axes = center - model.normal * (model.normal @ center + model.offset), null_space([model.normal])
    flat = (points - center) @ (axes := axes.astype(float)).T
    try:
        corners = scipy.spatial.ConvexHull(flat).vertices
        return Extent(center, center + flat[corners] @ axes, _covered_area(flat, corners))
    except scipy.spatial.QhullError:  # they lie on one line
        return Extent(center, area=0.0)


def _covered_area(flat: np.ndarray, corners: np.ndarray) -> float:
    """Return the area of an alpha shape whose alpha follows the local spacing."""
    cells = voxel_labels(np.pad(flat, ((0, 0), (0, 1))), np.ptp(flat[corners], axis=0).max() / CELLS)
    flat = flat[np.union1d(firsts(cells), corners)]
    triangles = scipy.spatial.Delaunay(flat).simplices
    sides = flat[triangles] - flat[np.roll(triangles, 1, axis=1)]
    spacings = scipy.spatial.KDTree(flat).query(flat, [min(5, len(flat))])[0][triangles, 0]
    is_covered = np.linalg.norm(sides, axis=2).max(axis=1) < LONGEST_SIDE * np.median(spacings, axis=1)
    return float(np.abs(np.linalg.det(sides[is_covered, :2])).sum() / 2)
