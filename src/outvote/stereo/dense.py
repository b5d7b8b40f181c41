"""From two images in any position to a value for each pixel of the first."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.features.pixels import as_gray
from outvote.numerics import unit
from outvote.stereo.matching import disparity, occupied_range
from outvote.stereo.rectification import Rectification, angles_of, as_matches, direction_of, probes
from outvote.stereo.resampling import on_every_pixel, sample

STRAY_SHARE = 0.005  # of the matches at either end, which may be wrong and yet lie on their epipolar lines
RANGE_MARGIN = 0.2  # of the matches' range on either side, for surfaces that have no features
LEAST_MARGIN = 4  # pixels
LEAST_PARALLAX = 1.0  # pixels; with less, as at the epipole and the horizon, a depth could be off by any factor


class Angles(NamedTuple):
    """For each pixel of the first image, its ray in the baseline's frame, that ray's angles, and its parallax."""

    directions: np.ndarray
    longitude: np.ndarray
    tilt: np.ndarray
    parallax: np.ndarray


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
    """The z of each pixel of `image1` in its camera's frame, as float32 in the unit of `translation`; NaN if unknown.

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
    limits = _range_of_depths(pair, baseline, (near, far)) if matches is None else _range_of_matches(lined_up, matches)
    found = _match(lined_up, grays, limits, method, preview=matches is None and depths is None)
    # Undo the stretch, which changes only how far the second ray leans along the baseline.
    a, b, c = (pair.views[1].matrix @ np.linalg.inv(lined_up.views[1].matrix))[0].tolist()
    second = np.arctan(a * np.tan(found.longitude - found.parallax) + b * np.sin(found.tilt) + c * np.cos(found.tilt))
    angle, forward = found.longitude - second, np.tensordot(first.matrix[:, 2].astype(np.float32), found.directions, 1)
    angle[angle * math.copysign(1, baseline) < LEAST_PARALLAX * pair.step] = np.nan
    return baseline * forward * np.cos(second) / np.sin(angle)  # the law of sines


def parallax(
    image1: Any, image2: Any, fundamental: Any, *, matches: Any = None, method: str = "semi-global"
) -> np.ndarray:
    """Without cameras: how many pixels each one of `image1` stands out from a plane of the scene; NaN if unknown.

    It is like inverse depth, larger where nearer, up to a scale and a tilt that two uncalibrated views leave open.
    The arguments are those of `Rectification.from_fundamental` and `disparity`.
    """
    grays = as_gray(image1, "image1"), as_gray(image2, "image2")
    pair = Rectification.from_fundamental(grays[0].shape, grays[1].shape, fundamental, matches)
    limits = (-pair.shape[1] // 2, pair.shape[1] // 2) if matches is None else _range_of_matches(pair, matches)
    found = _match(pair, grays, limits, method, preview=matches is None)
    return found.parallax * (_side_of_second_camera(pair, found) / pair.step)


def _side_of_second_camera(pair: Rectification, found: Angles) -> float:
    """1 or -1 along the baseline: whichever puts most of the scene in front of two typical cameras."""
    longitude, tilt, shift = (plane[::8, ::8] for plane in (found.longitude, found.tilt, found.parallax))
    second = pair.views[1]
    rays = second.camera.rays(second.pixels(direction_of(longitude - shift, tilt)))
    baseline = unit(np.linalg.inv(second.matrix)[:, 0])
    return 1.0 if np.nansum(np.sign(np.sin(longitude) - rays @ baseline)) >= 0 else -1.0


def _match(pair: Rectification, grays: Any, limits: tuple[int, int], method: str, preview: bool) -> Angles:
    warped = [pair.warp(gray, image) for image, gray in enumerate(grays)]
    left, right = ((np.fmax(image, 0) + 0.5).astype(np.uint8) for image in warped)
    least, most = occupied_range(left, right, *limits) if preview else limits
    if least < most:
        shifts = disparity(left, right, min_disparity=least, max_disparity=most, method=method)
    else:
        shifts = np.full(pair.shape, np.nan, np.float32)
    directions = on_every_pixel(pair.views[0].directions, grays[0].shape)
    longitude, tilt = angles_of(*directions)
    x, y = pair.place(longitude, tilt, 0)
    shift = sample(shifts, x, y, cliff=1.0)
    shift[np.isnan(sample(warped[1], x - shift, y))] = np.nan
    return Angles(directions, longitude, tilt, shift * pair.step + (pair.starts[0] - pair.starts[1]))


def _range_of_matches(pair: Rectification, matches: Any) -> tuple[int, int]:
    x1, x2 = as_matches(matches, least=1)
    shifts = pair.to_rectified(x1, 0)[:, 0] - pair.to_rectified(x2, 1)[:, 0]
    least, most = np.nanquantile(shifts, [STRAY_SHARE, 1 - STRAY_SHARE])
    margin = RANGE_MARGIN * (most - least) + LEAST_MARGIN
    return math.floor(least - margin), math.ceil(most + margin)


def _range_of_depths(pair: Rectification, baseline: float, depths: tuple[float, float]) -> tuple[int, int]:
    first = pair.views[0]
    rays = first.directions(probes(first.shape))
    longitude, forward = angles_of(*rays.T)[0], np.abs(rays @ first.matrix[:, 2]) + 1e-9
    seen = [rays - np.outer(baseline * forward / max(z, 1e-9 * abs(baseline)), (1, 0, 0)) for z in depths]
    shifts = np.array([longitude - angles_of(*directions.T)[0] for directions in seen])
    shifts = (shifts - (pair.starts[0] - pair.starts[1])) / pair.step
    return max(math.floor(np.nanmin(shifts)) - 1, -pair.shape[1]), min(math.ceil(np.nanmax(shifts)) + 1, pair.shape[1])


def _as_depths(depths: Any) -> tuple[float, float]:
    if np.shape(depths) != (2,) or not 0 <= depths[0] < depths[1]:
        raise ValueError(f"depths must be (near, far) with 0 <= near < far, not {depths!r}.")
    return float(depths[0]), float(depths[1])
