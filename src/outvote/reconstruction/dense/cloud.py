"""The dense cloud: each measured spot once, from the depth map that shows it largest."""

from collections.abc import Iterable

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_2D, F32_2D, I32_1D
from outvote.numerics.triples import set_row
from outvote.reconstruction.dense.depth_maps import DepthMap, doubled, gap_behind, halved, normal_at, point_at


def owned_pixels(own: DepthMap, others: Iterable[DepthMap]) -> np.ndarray:
    """Return the flat indices of the known pixels whose surface no other map shows with smaller pixels."""
    half = halved(own)
    owned = np.isfinite(half.depth)
    for other in others:
        _yield_to(half, other, owned)
    return np.flatnonzero(doubled(owned, own.depth.shape) & np.isfinite(own.depth)).astype(np.int32)


@kernel
def _yield_to(own: DepthMap, other: DepthMap, owned: BOOL_2D) -> None:
    for y in range(len(owned)):
        for x in range(owned.shape[1]):
            if owned[y, x]:
                gap, depth = gap_behind(other, point_at(own, x, y))
                owned[y, x] = not (
                    abs(gap) < 1 and depth / other.projector.focal < own.depth[y, x] / own.projector.focal
                )


@kernel
def lift(depths: DepthMap, pixels: I32_1D, points: F32_2D, normals: F32_2D) -> None:
    """Fill in the world points and normals of pixels, given by flat indices."""
    for row in range(len(pixels)):
        y, x = divmod(pixels[row], depths.depth.shape[1])
        set_row(points, row, point_at(depths, x, y))
        set_row(normals, row, normal_at(depths, x, y))
