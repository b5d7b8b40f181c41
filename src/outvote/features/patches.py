"""Square patches of an image, each as one row of values."""

import functools
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U32_1D
from outvote.imaging.gray import as_brightness
from outvote.imaging.sampling import bilinear, corners_at, locate
from outvote.imaging.smoothing import blur

# Pixels across the patches that are compared by correlation. Their 121 values nearly fill whole SIMD registers.
SIDE = 11
# Pixels: enough for gradients and interpolation to be smooth.
IMAGE_BLUR = 0.8


def smoothed(image: Any, name: str = "image") -> np.ndarray:
    """The float32 brightness that such patches are sampled from."""
    return blur(as_brightness(image, name), IMAGE_BLUR)


class PatchSampler(NamedTuple):
    """A float32 image, and what `sample_patch` needs to take patches of one size from it."""

    pixels: F32_1D  # flat
    width: int
    offsets: F32_2D  # the x and the y of each entry of a patch, from its middle
    places: U32_1D  # room for each entry's index in `pixels`
    shares: F32_2D  # and for how far right and down from there it lies

    @classmethod
    def of(cls, image: np.ndarray, side: int = SIDE) -> "PatchSampler":
        offsets = _offsets(side)
        return cls(image.ravel(), image.shape[1], offsets, np.empty(side * side, np.uint32), np.empty_like(offsets))

    def sample(self, warps: np.ndarray) -> np.ndarray:
        """A row of zero mean and unit length for each warp."""
        patches = np.empty((len(warps), len(self.places)), np.float32)
        _sample_all(self, warps, patches)
        return patches


def warps_at(points: np.ndarray, shapes: np.ndarray | None = None) -> np.ndarray:
    """Affine maps of shape (2, 3), from a patch's offsets into the image. Their linear parts are the `shapes`."""
    warps = np.empty((len(points), 2, 3), np.float32)
    warps[:, :, :2], warps[:, :, 2] = np.eye(2) if shapes is None else shapes, points
    return warps


@functools.cache
def _offsets(side: int) -> np.ndarray:
    return np.ascontiguousarray(np.indices((side, side))[::-1].reshape(2, -1) - side // 2, np.float32)


@kernel
def _sample_all(sampler: PatchSampler, warps: F32_3D, patches: F32_2D) -> None:
    for index in range(len(warps)):
        sample_patch(sampler, warps[index], patches[index])


@subkernel
def sample_patch(sampler: PatchSampler, warp: np.ndarray, patch: np.ndarray) -> None:
    """Bilinear, with the border repeated, and normalized. The first loop stands apart so that it is vectorized."""
    pixels, width, offsets, places, shares = sampler
    (a, b, center_x), (c, d, center_y), height = warp[0], warp[1], len(pixels) // width
    for entry in range(len(patch)):
        u, v = offsets[0, entry], offsets[1, entry]
        x, y = center_x + a * u + b * v, center_y + c * u + d * v
        places[entry], shares[0, entry], shares[1, entry] = locate(x, y, width, height)
    for entry in range(len(patch)):
        patch[entry] = bilinear(corners_at(pixels, places[entry], width, height), shares[0, entry], shares[1, entry])
    total = square = np.float32(0)
    for entry in range(len(patch)):
        total += patch[entry]
    for entry in range(len(patch)):
        patch[entry] -= total / np.float32(len(patch))
        square += patch[entry] * patch[entry]
    scale = np.float32(1) / np.sqrt(square + np.float32(1e-6))
    for entry in range(len(patch)):
        patch[entry] *= scale
