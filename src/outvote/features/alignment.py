"""Aligning the patches of matches, by normalized cross-correlation."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, load, store
from outvote._jit.signatures import F32_2D, F32_3D, F64_2D, F64_3D, I64_1D
from outvote.features.patches import SIDE, PatchSampler, smoothed, warps_at
from outvote.features.records import Matches, check_points
from outvote.features.upright import INSIDE, PADDED, U, V, sample_upright
from outvote.imaging.memory import aligned
from outvote.numerics.cholesky import UNBOUNDED, factorize, substitute

FREEDOMS = 6  # of a warp, in the order of its entries
# Gauss-Newton steps. A patch that starts within a pixel needs two or three.
MOST_STEPS = 6
# Pixels. A step that moves the middle of the patch less is the last, and leaves a fraction of that.
CONVERGED = 0.03
# Added to the normal matrix for the change of shape, which a patch's texture often leaves open.
SHAPE_DAMPING = 0.05
# Below this, an aligned patch spans an occlusion or shows something else.
LEAST_CORRELATION = 0.93
# A half with a hundredth of the patch's variance is blank, and agrees with another such.
BLANK = 0.01 / SIDE**2
# Pixels. A patch that slides farther has left its feature.
LONGEST_SHIFT = 2.5

HALVES = np.array([U < 0, U > 0, V < 0, V > 0], np.float32) / (SIDE * (SIDE // 2))
# The weights in an entry's gradient of the steps to its four neighbours. On the rim, gradients are one-sided.
RIGHT, LEFT, DOWN, UP = (INSIDE * (1 - np.fix(each / (SIDE // 2))) / 2 for each in (U, -U, V, -V))
# A basis is a flat array of patches: the rows of the Jacobian, then the wanted patch, and the one that a warp shows.
WANTED, SEEN = FREEDOMS * PADDED, (FREEDOMS + 1) * PADDED
# Rows below the normal matrix: the step, and how much each freedom changes the brightness and the contrast.
STEP, BRIGHTNESS, CONTRAST, ROWS = range(FREEDOMS, FREEDOMS + 4)
# Patches that go through each stage together, so that the processor works on one while another waits for a result.
BATCH = 8


def align(image1: Any, image2: Any, matches: Matches) -> Matches:
    """Move each `x2` to where the patch at `x1` correlates best, and drop the matches that do not hold up.

    The patch may stretch and shear (Gruen 1985), starting from no change, so this suits frames of a video.
    """
    check_points(np.concatenate(matches.points), "x1 and x2")
    found = find_patches(smoothed(image1, "image1"), smoothed(image2, "image2"), matches.x1, matches.x2)
    kept = np.flatnonzero(np.isfinite(found[:, 0]))
    return Matches(*(column.take(kept, axis=0) for column in (matches.pairs, matches.x1, found, matches.quality)))


def find_patches(first: np.ndarray, second: np.ndarray, points: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Where the second smoothed image shows the patches at `points` of the first; NaN unless near the `guesses`."""
    found, order = np.array(guesses, float, order="C"), np.argsort(points[:, 1])  # neighbours share cache lines
    (bases,) = aligned(((BATCH, SEEN + PADDED + LANES), np.float32))  # gradients reach past the last patch
    room = bases, np.zeros((BATCH, ROWS, FREEDOMS)), np.empty(BATCH, np.int64)
    _align_all(PatchSampler.of(first), PatchSampler.of(second), warps_at(points), order, found, *room)
    return found


@kernel
def _align_all(
    first: PatchSampler,
    second: PatchSampler,
    warps: F32_3D,
    order: I64_1D,
    found: F64_2D,
    bases: F32_2D,
    works: F64_3D,
    moving: I64_1D,
) -> None:
    """Move each guess in `found` to its patch. The `warps` begin as those into the first image."""
    for start in range(0, len(order), BATCH):
        batch = order[start : start + BATCH]
        for k, index in enumerate(batch):
            sample_upright(first, warps[index], bases[k, SEEN:])
            warps[index, 0, 2], warps[index, 1, 2], moving[k] = found[index, 0], found[index, 1], k
        for k in range(len(batch)):
            _differentiate(bases[k])
        for k in range(len(batch)):
            _form_normal_matrix(bases[k], works[k])
        for k in range(len(batch)):
            factorize(works[k], FREEDOMS, 0.0, 0.0, UNBOUNDED)
        count = len(batch)
        for _ in range(MOST_STEPS):
            for k in moving[:count]:
                sample_upright(second, warps[batch[k]], bases[k, SEEN:])
            unsettled, count = moving[:count], 0
            for k in unsettled:
                warp, moving[count] = warps[batch[k]], k
                count += (_step(bases[k], works[k], warp) >= CONVERGED) & _has_stayed(warp, found[batch[k]])
        for k, index in enumerate(batch):
            holds = _has_stayed(warps[index], found[index]) & _halves_agree(bases[k])
            found[index, 0], found[index, 1] = (warps[index, 0, 2], warps[index, 1, 2]) if holds else (np.nan, np.nan)


@subkernel
def _has_stayed(warp: np.ndarray, guess: np.ndarray) -> bool:
    return (warp[0, 2] - guess[0]) ** 2 + (warp[1, 2] - guess[1]) ** 2 <= LONGEST_SHIFT**2


@subkernel
def _products(basis: np.ndarray, start: int) -> tuple[Any, Any, Any, Any]:
    """For one patch of the basis: its products with the Jacobian, the wanted patch and an even one of unit length.

    Last comes the factor that gives it unit length, once it has no mean.
    """
    a = b = c = d = e = f = wanted = total = square = np.float32(0)
    for entry in range(PADDED):
        value = basis[np.uint64(start + entry)]
        a, b, c = a + value * basis[entry], b + value * basis[PADDED + entry], c + value * basis[2 * PADDED + entry]
        d, e = d + value * basis[3 * PADDED + entry], e + value * basis[4 * PADDED + entry]
        f, wanted = f + value * basis[5 * PADDED + entry], wanted + value * basis[WANTED + entry]
        total, square = total + value, square + value * value
    even = total * np.float32(1 / SIDE)
    return (a, b, c, d, e, f), wanted, even, np.float32(1) / math.sqrt(square - even * even + np.float32(1e-6))


@subkernel
def _differentiate(basis: np.ndarray) -> None:
    """Normalize the patch that is seen into the wanted one, and find how that changes with each entry of its warp."""
    _, _, brightness, scale = _products(basis, SEEN)
    for start in range(0, PADDED, LANES):
        at = SEEN + start
        here = load(basis, at)
        across = load(RIGHT, start) * (load(basis, at + 1) - here) + load(LEFT, start) * (here - load(basis, at - 1))
        down = load(DOWN, start) * (load(basis, at + SIDE) - here) + load(UP, start) * (here - load(basis, at - SIDE))
        store(basis, WANTED + start, (here - brightness / SIDE) * load(INSIDE, start) * scale)
        for first, slopes in (start, across * scale), (start + 3 * PADDED, down * scale):
            store(basis, first, slopes * load(U, start))
            store(basis, first + PADDED, slopes * load(V, start))
            store(basis, first + 2 * PADDED, slopes)


@subkernel
def _form_normal_matrix(basis: np.ndarray, work: np.ndarray) -> None:
    """Normalizing a patch undoes any change of its brightness or contrast, so those parts of the Jacobian go."""
    for i in range(FREEDOMS):
        products, contrast, brightness, _ = _products(basis, i * PADDED)
        work[BRIGHTNESS, i], work[CONTRAST, i] = brightness, contrast
        for j in range(FREEDOMS):
            work[i, j] = products[j] - brightness * work[BRIGHTNESS, j] - contrast * work[CONTRAST, j]
        work[i, i] += 1e-6 if i % 3 == 2 else SHAPE_DAMPING


@subkernel
def _step(basis: np.ndarray, work: np.ndarray, warp: np.ndarray) -> float:
    """An inverse compositional step (Baker and Matthews 2004), to first order. Returns how far it moves."""
    (products, contrast, brightness, scale), step = _products(basis, SEEN), work[STEP]
    for k in range(FREEDOMS):
        step[k] = products[k] - brightness * work[BRIGHTNESS, k] - contrast * work[CONTRAST, k]
    substitute(work, FREEDOMS, step)
    for axis in range(2):
        along_x, along_y = scale * warp[axis, 0], scale * warp[axis, 1]
        for k in range(3):
            warp[axis, k] -= along_x * step[k] + along_y * step[3 + k]
    return scale * max(abs(step[2]), abs(step[5]))


@subkernel
def _halves_agree(basis: np.ndarray) -> bool:
    """Whether the left, right, upper and lower halves of the two patches correlate.

    A silhouette correlates well as a whole, but the background beside it has moved.
    """
    agree, scale = True, _products(basis, SEEN)[3]
    for half in range(len(HALVES)):
        mean1 = mean2 = square1 = square2 = product = np.float32(0)
        for entry in range(PADDED):
            weight, one, other = HALVES[half, entry], basis[WANTED + entry], basis[SEEN + entry] * scale
            mean1, mean2, product = mean1 + weight * one, mean2 + weight * other, product + weight * one * other
            square1, square2 = square1 + weight * one * one, square2 + weight * other * other
        variances = (square1 - mean1 * mean1 + BLANK) * (square2 - mean2 * mean2 + BLANK)
        agree &= bool(product - mean1 * mean2 + BLANK >= LEAST_CORRELATION * math.sqrt(variances))
    return agree
