"""Depth maps fused into a truncated signed distance function (Curless and Levoy 1996) on the leaves of an octree."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F32_1D, F32_2D
from outvote.imaging.sampling import bilinear
from outvote.imaging.smoothing import blur
from outvote.numerics.triples import dot, row_of, unit
from outvote.reconstruction.dense.depth_maps import DepthMap, normal_at, tolerance
from outvote.reconstruction.dense.octree import Octree, cell_center, leaf_side
from outvote.reconstruction.dense.projection import direction, nearest, project

TRUNCATION = 2.5  # leaves. A leaf that touches the surface's is up to 1.7 away, and must still get a value.
ROUNDING = 1.42  # the most by which a leaf, whose side is a power of two, exceeds the wanted one
NOISE_BAND = 1.0  # tolerances: the least truncation, so that all measurements of one surface are averaged
LEAST_COSINE = 0.2  # of the angle of incidence; at a flatter one the normal is too uncertain to scale a distance by
NORMAL_BLUR = 2.0  # squares of 2×2 pixels, which is about as far as neighbours share their errors


class Field(NamedTuple):
    """Sums for each cell of an octree. Distances are positive in front of the surface."""

    totals: F32_1D
    weights: F32_1D
    near: BOOL_1D  # whether some map's surface is within the truncation

    @classmethod
    def empty(cls, cells: int) -> "Field":
        return cls(np.zeros(cells, np.float32), np.zeros(cells, np.float32), np.zeros(cells, bool))

    def distances(self) -> np.ndarray:
        """Return the means, which overwrite the totals. They are NaN away from all surfaces."""
        np.divide(self.totals, self.weights, out=self.totals, where=self.near)
        self.totals[~self.near] = np.nan
        return self.totals


def incidence(depths: DepthMap) -> np.ndarray:
    """Return the cosine between ray and normal for each square of 2×2 pixels, smoothed against noise."""
    cosines = np.zeros([(side + 1) // 2 for side in depths.depth.shape], np.float32)
    _incidence(depths, cosines)
    return np.maximum(blur(cosines, NORMAL_BLUR) / (blur(cosines > 0, NORMAL_BLUR) + 1e-6), LEAST_COSINE)


@kernel
def _incidence(depths: DepthMap, cosines: F32_2D) -> None:
    for y in range(0, len(depths.depth), 2):
        for x in range(0, depths.depth.shape[1], 2):
            if depths.depth[y, x] > 0:
                ray = unit(direction(depths.projector, depths.slopes, x, y))
                cosines[y // 2, x // 2] = abs(dot(ray, normal_at(depths, x, y)))


@kernel
def integrate(
    tree: Octree, start: int, stop: int, depths: DepthMap, cosines: F32_2D, pixels: float, field: Field
) -> None:
    """Add a map to the leaves of some blocks. Each distance is weighted by its precision."""
    for block in range(start, stop):
        side = tree.cubes[block, 3]
        if not project(depths.projector, row_of(tree.cubes, block))[2] > 0:
            continue
        for cell in range(8 * block, 8 * block + 8):
            if tree.children[cell]:
                continue
            x, y, depth = project(depths.projector, cell_center(tree, cell))
            surface, cosine = _depth_at(depths, x, y), cosines[nearest(y) >> 1, nearest(x) >> 1]
            distance, noise = (surface - depth) * cosine, tolerance(depths, surface)
            # A leaf larger than the map asked for is far from its surface, and must not get a phantom one.
            band = max(
                TRUNCATION * min(side, ROUNDING * leaf_side(depths, surface, pixels)), NOISE_BAND * noise * cosine
            )
            if distance > -band:
                # The weight fades behind the surface, where a thin object's other side may lie.
                weight = cosine * min(2 + 2 * distance / band, 1) * (tree.cubes[0, 3] / noise) ** 2
                field.totals[cell] += weight * min(distance, band)
                field.weights[cell] += weight
                field.near[cell] |= distance < band


@subkernel
def _depth_at(depths: DepthMap, x: float, y: float) -> float:
    """Interpolate the map, but not across a jump or a hole."""
    left, top, values = np.uint32(x), np.uint32(y), depths.depth
    corners = values[top, left], values[top, left + 1], values[top + 1, left], values[top + 1, left + 1]
    if abs(corners[0] - corners[3]) + abs(corners[1] - corners[2]) < 2 * tolerance(depths, corners[0]):
        return float(bilinear(corners, np.float32(x - left), np.float32(y - top)))
    return values[nearest(y), nearest(x)]
