"""From two images in any position to a value for each pixel of the first."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_2D, F32_1D, F32_2D
from outvote.imaging.gray import as_gray
from outvote.imaging.sampling import in_strips, sample
from outvote.numerics import unit
from outvote.stereo.cost import RADIUS
from outvote.stereo.guidance import Offsets, disparity_range, row_offsets
from outvote.stereo.matching import disparity
from outvote.stereo.pyramid import occupied_range
from outvote.stereo.rectification import Rectification, angles_of, as_matches, direction_of, probes, remap

LEAST_PARALLAX = 1.0  # pixels; with less, as at the epipole and the horizon, a depth could be off by any factor


def depth(
    image1: Any,
    image2: Any,
    camera1: Any,
    camera2: Any,
    rotation: Any,
    translation: Any,
    *,
    matches: Any = None,
    depths: tuple[float, float] | None = None,
    method: str = "semi-global",
) -> np.ndarray:
    """Return the z of each pixel of `image1` in its camera's frame, in the unit of `translation`; NaN if unknown.

    Args:
        image1, image2: Gray or RGB images.
        camera1, camera2: Each a `Camera` or a 3×3 matrix.
        rotation, translation: The pose `X2 = rotation @ X1 + translation`.
        matches: Right matches `(x1, x2)`, which show the range to search.
        depths: Or else that range as `(near, far)`. With neither, it is found on a shrunken pair.
        method: As for `disparity`.
    """
    grays = as_gray(image1, "image1"), as_gray(image2, "image2")
    pair = Rectification.from_poses(grays[0].shape, grays[1].shape, camera1, camera2, rotation, translation)
    first = pair.views[0]
    baseline = float(-first.matrix[0] @ (np.transpose(rotation) @ np.ravel(translation)))
    near, far = (0.0, math.inf) if depths is None else _as_depths(depths)
    lined_up = pair if matches is None else pair.lined_up(matches)
    limits = _range_of_depths(pair, baseline, (near, far)) if matches is None else None
    shifts = _match(lined_up, grays, matches, limits, method, preview=matches is None and depths is None)
    # Undo the stretch, which changes only how far the second ray leans along the baseline.
    stretch = (pair.views[1].matrix @ np.linalg.inv(lined_up.views[1].matrix))[0].astype(np.float32)
    values, forward = np.empty(grays[0].shape, np.float32), (baseline * first.matrix[:, 2]).astype(np.float32)
    least = np.float32(math.copysign(LEAST_PARALLAX * pair.step, baseline))
    for rows, rays, longitude, angle in _seen_from_first(lined_up, shifts):
        np.tan(longitude - angle, out=values[rows])
        _triangulate(rays.reshape(3, -1), stretch, forward, least, values[rows].reshape(-1))
    return values


@kernel
def _triangulate(rays: F32_2D, stretch: F32_1D, forward: F32_1D, least: np.float32, values: F32_1D) -> None:
    """Turn the tangents of the second rays' longitudes into depths, where the rays meet at over the `least` angle."""
    (a, b, c), (forward_x, forward_y, forward_z) = stretch, forward
    for index in range(len(values)):
        x, y, z = rays[0, index], rays[1, index], rays[2, index]
        radius = math.sqrt(y * y + z * z)
        lean = a * values[index] + (b * y + c * z) / radius
        gap = x - lean * radius  # along the baseline, between rays that have gone equally far across it
        sine = gap / math.sqrt((x * x + radius * radius) * (np.float32(1) + lean * lean))
        depth = (forward_x * x + forward_y * y + forward_z * z) / gap
        values[index] = depth if sine / least >= 1 else np.float32(np.nan)


def parallax(
    image1: Any, image2: Any, fundamental: Any, *, matches: Any = None, method: str = "semi-global"
) -> np.ndarray:
    """Return by how many pixels each one of `image1` stands out from a plane of the scene; NaN if unknown.

    It is like inverse depth, larger where nearer, up to a scale and a tilt that two uncalibrated views leave open.
    The arguments are those of `Rectification.from_fundamental` and `disparity`.
    """
    grays = as_gray(image1, "image1"), as_gray(image2, "image2")
    pair = Rectification.from_fundamental(grays[0].shape, grays[1].shape, fundamental, matches)
    shifts = _match(pair, grays, matches, None, method, preview=matches is None)
    angles = np.concatenate([angle for *_, angle in _seen_from_first(pair, shifts)])
    return angles * (_side_of_second_camera(pair, shifts) / pair.step)


def _side_of_second_camera(pair: Rectification, shifts: np.ndarray) -> float:
    """Return 1 or -1 along the baseline, whichever puts most of the scene in front of two typical cameras."""
    (y, x), second = np.mgrid[: pair.shape[0] : 8, : pair.shape[1] : 8], pair.views[1]
    rays = second.camera.rays(second.pixels(direction_of(*pair.angles(x - shifts[y, x], y, 1))))
    baseline = unit(np.linalg.inv(second.matrix)[:, 0])
    return 1.0 if np.nansum(np.sign(np.sin(pair.angles(x, y, 0)[0]) - rays @ baseline)) >= 0 else -1.0


def _match(
    pair: Rectification, grays: Any, matches: Any, limits: tuple[int, int] | None, method: str, preview: bool
) -> np.ndarray:
    """Rectify both images, and return their disparities. Those searched are near the `matches`, or within `limits`."""
    offsets: Offsets = np.zeros_like
    if matches is not None:
        rectified = [pair.to_rectified(points, image) for image, points in enumerate(as_matches(matches, least=1))]
        x1, x2 = as_matches(rectified, least=1)
        limits, offsets = disparity_range(x1, x2), row_offsets(x1, x2, pair.shape)
    left, left_unseen = _as_bytes(pair.warp(grays[0], 0))
    right, right_unseen = _as_bytes(
        remap(grays[1], lambda points: pair.to_image(points + offsets(points), 1), pair.shape)
    )
    least, most = limits or (-pair.shape[1] // 2, pair.shape[1] // 2)
    least, most = occupied_range(left, right, least, most) if preview else (least, most)
    if least >= most:
        return np.full(pair.shape, np.nan, np.float32)
    shifts = disparity(left, right, min_disparity=least, max_disparity=most, method=method)
    _forget_unseen(shifts, left_unseen, right_unseen)
    return shifts


def _as_bytes(warped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the image in bytes, and where it has no value. The argument is overwritten."""
    unseen = np.isnan(warped)
    warped[unseen] = 0
    return np.rint(warped, out=warped).astype(np.uint8), unseen


def _seen_from_first(
    pair: Rectification, shifts: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield strips of the first image, with their rays in the baseline's frame, longitudes and angles of parallax."""
    for rows, rays in in_strips(pair.views[0].directions, pair.views[0].shape):
        longitude, tilt = angles_of(*rays)
        shift = sample(shifts, *pair.place(longitude, tilt, 0), cliff=1.0)
        yield rows, rays, longitude, shift * pair.step + (pair.starts[0] - pair.starts[1])


@kernel
def _forget_unseen(shifts: F32_2D, left: BOOL_2D, right: BOOL_2D) -> None:
    """Drop the matches whose census reaches where either image does not: the two black borders would match."""
    for y in range(len(shifts)):
        for x in range(shifts.shape[1]):
            partner = x + 0.5 - shifts[y, x]
            if not 0 <= partner < right.shape[1] or _is_near(left, x, y) or _is_near(right, int(partner), y):
                shifts[y, x] = np.nan


@subkernel
def _is_near(unseen: np.ndarray, x: int, y: int) -> bool:
    """Look at the corners of a census, which is enough beside an outline that bends slowly."""
    top, bottom = np.uint32(max(y - RADIUS, 0)), np.uint32(min(y + RADIUS, len(unseen) - 1))
    left, right = np.uint32(max(x - RADIUS, 0)), np.uint32(min(x + RADIUS, unseen.shape[1] - 1))
    return unseen[top, left] | unseen[top, right] | unseen[bottom, left] | unseen[bottom, right]


def _range_of_depths(pair: Rectification, baseline: float, depths: tuple[float, float]) -> tuple[int, int]:
    first = pair.views[0]
    rays = first.directions(probes(first.shape))
    longitude, forward = angles_of(*rays.T)[0], np.abs(rays @ first.matrix[:, 2]) + 1e-9
    seen = [rays - np.outer(baseline * forward / max(z, 1e-9 * abs(baseline)), (1, 0, 0)) for z in depths]
    shifts = np.array([longitude - angles_of(*directions.T)[0] for directions in seen])
    shifts = (shifts - (pair.starts[0] - pair.starts[1])) / pair.step
    width = pair.shape[1]
    least, most = np.fmin.reduce(shifts, None, initial=width), np.fmax.reduce(shifts, None, initial=-width)
    return max(math.floor(least) - 1, -width), min(math.ceil(most) + 1, width)


def _as_depths(depths: Any) -> tuple[float, float]:
    if np.shape(depths) != (2,) or not 0 <= depths[0] < depths[1]:
        raise ValueError(f"depths must be (near, far) with 0 <= near < far, not {depths!r}.")
    return float(depths[0]), float(depths[1])
