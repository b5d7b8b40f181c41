"""Aligning the patches of matches, by normalized cross-correlation."""

from dataclasses import replace
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F32_3D, F64_2D
from outvote.features.patches import SIDE, PatchSampler, center, dot, sample_patch, smoothed, warps_at
from outvote.features.records import Matches, check_points
from outvote.numerics.cholesky import UNBOUNDED, factorize, substitute

FREEDOMS = 6  # of a warp, in the order of its entries
# Gauss-Newton steps. A patch that starts within a pixel needs two or three.
MOST_STEPS = 6
# Pixels. A step that moves no entry of the patch this far is the last.
CONVERGED = 0.02
# Added to the normal matrix for the change of shape, which a patch's texture often leaves open.
SHAPE_DAMPING = 0.05
# Below this, an aligned patch spans an occlusion or shows something else.
LEAST_CORRELATION = 0.93
# A half with a hundredth of the patch's variance is blank, and agrees with another such.
BLANK = 0.01 / SIDE**2
# Pixels. A patch that slides farther has left its feature.
LONGEST_SHIFT = 2.5


def align(image1: Any, image2: Any, matches: Matches) -> Matches:
    """Move each `x2` to where the patch at `x1` correlates best, and drop the matches that do not hold up.

    The patch may stretch and shear (Gruen 1985), starting from no change, so this suits frames of a video.
    """
    check_points(np.hstack(matches.points), "x1 and x2")
    found = find_patches(smoothed(image1), smoothed(image2), matches.x1, matches.x2)
    return replace(matches, x2=found)[np.isfinite(found[:, 0])]


def find_patches(first: np.ndarray, second: np.ndarray, points: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Where the second smoothed image shows the patches at `points` of the first; NaN unless near the `guesses`."""
    wanted, warps = PatchSampler.of(first).sample(warps_at(points)), warps_at(guesses)
    patches, jacobian = np.empty_like(wanted), np.empty((FREEDOMS, SIDE**2), np.float32)
    _align_all(PatchSampler.of(second), wanted, warps, patches, jacobian, np.empty((FREEDOMS + 1, FREEDOMS)))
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
    image: PatchSampler, wanted: F32_2D, warps: F32_3D, patches: F32_2D, jacobian: F32_2D, work: F64_2D
) -> None:
    """Inverse compositional steps (Baker and Matthews 2004), to first order. `patches` gets what each warp shows."""
    factor, step = work[:FREEDOMS], work[FREEDOMS]
    for index in range(len(warps)):
        warp, patch = warps[index], patches[index]
        _differentiate(wanted[index], image.offsets, jacobian)
        _factor_normal_matrix(jacobian, factor)
        for _ in range(MOST_STEPS):
            sample_patch(image, warp, patch)
            for k in range(FREEDOMS):
                step[k] = dot(jacobian[k], patch)  # the wanted patch itself is normal to the Jacobian
            substitute(factor, FREEDOMS, step)
            for axis in range(2):
                along_x, along_y = warp[axis, 0], warp[axis, 1]
                for k in range(3):
                    warp[axis, k] -= along_x * step[k] + along_y * step[3 + k]
            stretch = max(abs(step[0]), abs(step[1]), abs(step[3]), abs(step[4]))
            if max(abs(step[2]), abs(step[5]), stretch * (SIDE // 2)) < CONVERGED:
                break


@subkernel
def _differentiate(patch: np.ndarray, offsets: np.ndarray, jacobian: np.ndarray) -> None:
    """How the patch changes with each entry of its warp. On its rim, gradients are one-sided."""
    across, down, half, last = jacobian[2], jacobian[5], np.float32(0.5), SIDE * (SIDE - 1)
    for entry in range(SIDE * SIDE - 2):
        across[entry + 1] = half * (patch[entry + 2] - patch[entry])
    for entry in range(last - SIDE):
        down[entry + SIDE] = half * (patch[entry + 2 * SIDE] - patch[entry])
    for k in range(SIDE):
        left, right = k * SIDE, k * SIDE + SIDE - 1
        across[left], across[right] = patch[left + 1] - patch[left], patch[right] - patch[right - 1]
        down[k], down[last + k] = patch[SIDE + k] - patch[k], patch[last + k] - patch[last - SIDE + k]
    for shift in (2, 5):
        for axis in range(2):
            row, gradients = jacobian[shift - 2 + axis], jacobian[shift]
            for entry in range(len(patch)):
                row[entry] = gradients[entry] * offsets[axis, entry]
    # Normalizing a patch undoes any change of its brightness or contrast.
    for row in jacobian:
        center(row)
        contrast = dot(row, patch)
        for entry in range(len(patch)):
            row[entry] -= contrast * patch[entry]


@subkernel
def _factor_normal_matrix(jacobian: np.ndarray, factor: np.ndarray) -> None:
    """Form the damped normal matrix, and factorize it."""
    for i in range(FREEDOMS):
        for j in range(i + 1):
            factor[i, j] = dot(jacobian[i], jacobian[j])
        factor[i, i] += 1e-6 if i % 3 == 2 else SHAPE_DAMPING
    factorize(factor, FREEDOMS, 0.0, 0.0, UNBOUNDED)
