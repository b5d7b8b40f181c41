"""Aligning the patches of matches, by normalized cross-correlation."""

from dataclasses import replace
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.features.patches import SIDE, Cutter, center, cut_patch, dot, smoothed, warps_at
from outvote.features.records import Matches

FREEDOMS = 6  # of a warp, in the order of its entries
MOST_STEPS, SETTLED = 6, 0.02  # a step that moves no entry of the patch by this many pixels is the last
STIFFNESS = 0.05  # damps the change of shape, which a patch's texture often leaves open
LEAST_CORRELATION = 0.93  # below this, an aligned patch spans an occlusion or shows something else
BLANK = 0.01 / SIDE**2  # a half with a hundredth of the patch's variance is blank, and agrees with another such
LONGEST_SHIFT = 2.5  # pixels; a patch that slides farther has left its feature


def align(image1: Any, image2: Any, matches: Matches) -> Matches:
    """Move each `x2` to where the patch at `x1` correlates best, and drop the matches that do not hold up.

    The patch may stretch and shear (Gruen 1985), starting from no change, so this suits frames of a video.
    """
    found = find_patches(smoothed(image1), smoothed(image2), matches.x1, matches.x2)
    return replace(matches, x2=found)[np.isfinite(found[:, 0])]


def find_patches(first: np.ndarray, second: np.ndarray, points: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Where the second smoothed image shows the patches at `points` of the first; NaN unless near the `guesses`."""
    wanted, warps = Cutter.of(first).cut(warps_at(points)), warps_at(guesses)
    patches, jacobian = np.empty_like(wanted), np.empty((FREEDOMS, SIDE**2), np.float32)
    _align_all(Cutter.of(second), wanted, warps, patches, jacobian, np.empty((FREEDOMS + 1, FREEDOMS)))
    found = warps[:, :, 2].astype(float)
    stayed = np.linalg.norm(found - guesses, axis=1) <= LONGEST_SHIFT
    return np.where((stayed & (_weakest_half(patches, wanted) >= LEAST_CORRELATION))[:, None], found, np.nan)


def _weakest_half(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The lowest correlation in the left, right, upper or lower half of two patches.

    A silhouette correlates well as a whole, but the background beside it has moved.
    """
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2
    halves = np.array([x < 0, x > 0, y < 0, y > 0], np.float32) / (SIDE * (SIDE // 2))
    mean1, mean2 = halves @ first.T, halves @ second.T
    variance1, variance2 = (
        halves @ (first * first).T - mean1**2 + BLANK,
        halves @ (second * second).T - mean2**2 + BLANK,
    )
    return np.min((halves @ (first * second).T - mean1 * mean2 + BLANK) / np.sqrt(variance1 * variance2), axis=0)


@kernel
def _align_all(
    image: Cutter, wanted: np.ndarray, warps: np.ndarray, patches: np.ndarray, jacobian: np.ndarray, work: np.ndarray
) -> None:
    """Inverse compositional steps (Baker and Matthews 2004), to first order. `patches` gets what each warp shows."""
    factor, step = work[:FREEDOMS], work[FREEDOMS]
    for index in range(len(warps)):
        warp, patch = warps[index], patches[index]
        _differentiate(wanted[index], image.offsets, jacobian)
        _factor_normal_matrix(jacobian, factor)
        for _ in range(MOST_STEPS):
            cut_patch(image, warp, patch)
            for k in range(FREEDOMS):
                step[k] = dot(jacobian[k], patch)  # the wanted patch itself is normal to the Jacobian
            _solve(factor, step)
            for axis in range(2):
                along_x, along_y = warp[axis, 0], warp[axis, 1]
                for k in range(3):
                    warp[axis, k] -= along_x * step[k] + along_y * step[3 + k]
            stretch = max(abs(step[0]), abs(step[1]), abs(step[3]), abs(step[4]))
            if max(abs(step[2]), abs(step[5]), stretch * (SIDE // 2)) < SETTLED:
                break


@subkernel
def _differentiate(patch: np.ndarray, offsets: np.ndarray, jacobian: np.ndarray) -> None:
    """How the patch changes with each entry of its warp. On its rim, slopes are one-sided."""
    across, down, half, last = jacobian[2], jacobian[5], np.float32(0.5), SIDE * (SIDE - 1)
    for entry in range(SIDE * SIDE - 2):
        across[entry + 1] = half * (patch[entry + 2] - patch[entry])
    for entry in range(last - SIDE):
        down[entry + SIDE] = half * (patch[entry + 2 * SIDE] - patch[entry])
    for k in range(SIDE):
        left, right = k * SIDE, k * SIDE + SIDE - 1
        across[left], across[right] = patch[left + 1] - patch[left], patch[right] - patch[right - 1]
        down[k], down[last + k] = patch[SIDE + k] - patch[k], patch[last + k] - patch[last - SIDE + k]
    for slope in (2, 5):
        for axis in range(2):
            row, slopes = jacobian[slope - 2 + axis], jacobian[slope]
            for entry in range(len(patch)):
                row[entry] = slopes[entry] * offsets[axis, entry]
    # Normalizing a patch undoes any change of its brightness or contrast.
    for row in jacobian:
        center(row)
        contrast = dot(row, patch)
        for entry in range(len(patch)):
            row[entry] -= contrast * patch[entry]


@subkernel
def _factor_normal_matrix(jacobian: np.ndarray, factor: np.ndarray) -> None:
    """Cholesky's lower triangle, with the reciprocals on its diagonal."""
    for i in range(FREEDOMS):
        for j in range(i + 1):
            rest = np.float64(dot(jacobian[i], jacobian[j]))
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest * factor[j, j] if j < i else 1 / np.sqrt(rest + (1e-6 if i % 3 == 2 else STIFFNESS))


@subkernel
def _solve(factor: np.ndarray, values: np.ndarray) -> None:
    for i in range(FREEDOMS):
        for k in range(i):
            values[i] -= factor[i, k] * values[k]
        values[i] *= factor[i, i]
    for i in range(FREEDOMS - 1, -1, -1):
        for k in range(i + 1, FREEDOMS):
            values[i] -= factor[k, i] * values[k]
        values[i] *= factor[i, i]
