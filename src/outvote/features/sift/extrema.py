"""Blobs: where the difference of Gaussians (DoG) peaks, in place and in scale."""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_3D, F64_2D
from outvote.features.flags import Flags, list_flagged

# Gray levels. It is low, so that dim images have features; the strongest are kept anyway.
LEAST_CONTRAST = 1.7
# The ratio of the two curvatures. A longer blob is an edge, and slides along it.
MOST_ELONGATION = 10.0
# Pixels, in which the repeated border bends the blur.
MARGIN = 5
# A peak that no sample is nearest to after so many moves is poorly placed.
MOST_MOVES = 5
# Pixels for each blob, at the least: blur leaves no room for more.
DENSEST = 16


def find_extrema(octave: np.ndarray, rows: slice) -> np.ndarray:
    """Find the extrema that start from some `rows` of the levels. Each is x, y, level and contrast."""
    found = np.empty((octave[0].size // DENSEST, 4))
    top, bottom = max(rows.start, MARGIN), min(rows.stop, octave.shape[1] - MARGIN)
    return found[: _search(octave, top, bottom, Flags.of(octave.shape[2]), found)]


@kernel
def _search(octave: F32_3D, top: int, bottom: int, flags: Flags, found: F64_2D) -> int:
    count = 0
    for y in range(top, bottom):
        for level in range(1, len(octave) - 2):
            _flag_candidates(octave, level, y, flags.raised)
            for x in flags.places[: list_flagged(flags, octave.shape[2])]:
                if count < len(found) and _is_extremum(octave, level, y, x):
                    count += _locate(octave, level, y, x, found[count])
    return count


@subkernel
def _flag_candidates(octave: np.ndarray, level: int, y: int, flags: np.ndarray) -> None:
    """Flag the samples that stand out from their six nearest neighbours. This has no branch, and leaves very few."""
    finer, fine, coarse, coarser = octave[level - 1], octave[level], octave[level + 1], octave[level + 2]
    least = np.float32(0.8 * LEAST_CONTRAST)  # the peak between the samples is a little higher
    for index in range(octave.shape[2] - 2 * MARGIN):
        x = index + MARGIN
        value = coarse[y, x] - fine[y, x]
        above = (value > least) & (value >= fine[y, x] - finer[y, x]) & (value >= coarser[y, x] - coarse[y, x])
        below = (value < -least) & (value <= fine[y, x] - finer[y, x]) & (value <= coarser[y, x] - coarse[y, x])
        left, right = coarse[y, x - 1] - fine[y, x - 1], coarse[y, x + 1] - fine[y, x + 1]
        up, down = coarse[y - 1, x] - fine[y - 1, x], coarse[y + 1, x] - fine[y + 1, x]
        above &= (value > left) & (value >= right) & (value > up) & (value >= down)
        below &= (value < left) & (value <= right) & (value < up) & (value <= down)
        flags[x] = above | below


@subkernel
def _difference(octave: np.ndarray, level: int, y: int, x: int) -> float:
    return np.float64(octave[level + 1, y, x] - octave[level, y, x])


@subkernel
def _is_extremum(octave: np.ndarray, level: int, y: int, x: int) -> bool:
    value = _difference(octave, level, y, x)
    for s in range(level - 1, level + 2):
        for v in range(y - 1, y + 2):
            for u in range(x - 1, x + 2):
                if (_difference(octave, s, v, u) - value) * value > 0:
                    return False
    return True


@subkernel
def _locate(octave: np.ndarray, level: int, y: int, x: int, row: np.ndarray) -> bool:
    """Go to the top of a quadric through the neighbours (Brown and Lowe 2002), and write it if it is a clear blob."""
    levels, height, width = octave.shape
    for _ in range(MOST_MOVES):
        (gx, xx), (gy, yy) = _along(octave, level, y, x, 0, 0, 1), _along(octave, level, y, x, 0, 1, 0)
        gs, ss = _along(octave, level, y, x, 1, 0, 0)
        xy = (_along(octave, level, y + 1, x, 0, 0, 1)[0] - _along(octave, level, y - 1, x, 0, 0, 1)[0]) / 2
        xs = (_along(octave, level + 1, y, x, 0, 0, 1)[0] - _along(octave, level - 1, y, x, 0, 0, 1)[0]) / 2
        ys = (_along(octave, level + 1, y, x, 0, 1, 0)[0] - _along(octave, level - 1, y, x, 0, 1, 0)[0]) / 2
        # Cramer's rule, from the cofactors.
        a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
        d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
        scale = -1 / (xx * a + xy * b + xs * c)
        dx, dy = scale * (a * gx + b * gy + c * gs), scale * (b * gx + d * gy + e * gs)
        ds = scale * (c * gx + e * gy + f * gs)
        if abs(dx) < 0.5 and abs(dy) < 0.5 and abs(ds) < 0.5:
            contrast = abs(_difference(octave, level, y, x) + (gx * dx + gy * dy + gs * ds) / 2)
            row[0], row[1], row[2], row[3] = x + dx, y + dy, level + ds, contrast
            return contrast >= LEAST_CONTRAST and (xx + yy) ** 2 * MOST_ELONGATION < (MOST_ELONGATION + 1) ** 2 * f
        to_x, to_y, to_level = np.rint(x + dx), np.rint(y + dy), np.rint(level + ds)
        if not (MARGIN <= to_x < width - MARGIN and MARGIN <= to_y < height - MARGIN and 1 <= to_level < levels - 2):
            break
        x, y, level = int(to_x), int(to_y), int(to_level)
    return False


@subkernel
def _along(octave: np.ndarray, level: int, y: int, x: int, ds: int, dy: int, dx: int) -> tuple[float, float]:
    """The slope and the curvature in one direction."""
    before, after = _difference(octave, level - ds, y - dy, x - dx), _difference(octave, level + ds, y + dy, x + dx)
    return (after - before) / 2, after + before - 2 * _difference(octave, level, y, x)
