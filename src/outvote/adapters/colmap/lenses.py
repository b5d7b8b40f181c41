"""COLMAP's camera models as `Camera`. Points of a lens that `Camera` lacks are moved to where a fisheye sees them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outvote.geometry.cameras import Camera
from outvote.io.colmap_database import HALF_PIXEL, View

# By the number of COLMAP's model: how many coefficients OpenCV would give it.
PERSPECTIVE = {0: 4, 1: 4, 2: 4, 3: 4, 4: 4, 6: 8}
EQUIDISTANT = {5, 8, 9, 14, 15}
FOV = 7
THIN_PRISM = 10
RADIAL_TANGENTIAL_PRISM = 11
SIMPLE_DIVISION = 12
DIVISION = 13
UNIFIED = 16
EQUIRECTANGULAR = 17
ONE_FOCAL_LENGTH = {0, 2, 3, 8, 9, 14, SIMPLE_DIVISION}
# No matrix relates the pixels of these, even roughly.
WIDE = {*EQUIDISTANT, THIN_PRISM, RADIAL_TANGENTIAL_PRISM, UNIFIED, EQUIRECTANGULAR}
# Newton's method needs about four steps on a real lens.
NEWTON_STEPS = 8


class Calibrated(NamedTuple):
    """This holds a view's points and the camera that sees them.

    COLMAP states F and H between pinholes with the `matrix`.
    """

    points: np.ndarray
    camera: Camera
    matrix: np.ndarray


def calibrated(view: View, zoom: float = 1.0) -> Calibrated | None:
    """Give a view with its focal lengths multiplied by `zoom`, or None for an unknown model or unusable parameters."""
    try:
        with np.errstate(all="ignore"):
            return _calibrated(view.points - HALF_PIXEL, view.model, view.parameters, zoom)
    except (ValueError, TypeError, LookupError):
        return None


def _calibrated(points: np.ndarray, model: int, parameters: np.ndarray, zoom: float) -> Calibrated:
    if model == EQUIRECTANGULAR:
        return Calibrated(points, Camera.equirectangular(*parameters), np.eye(3))
    focals = 1 if model in ONE_FOCAL_LENGTH else 2
    fx, fy, (cx, cy, *coefficients) = zoom * parameters[0], zoom * parameters[focals - 1], parameters[focals:]
    stored = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    matrix = np.array([[fx, 0, cx - HALF_PIXEL], [0, fy, cy - HALF_PIXEL], [0, 0, 1]])
    padded = [*coefficients, 0, 0, 0, 0]
    if model in PERSPECTIVE:
        return Calibrated(points, Camera(matrix, padded[: PERSPECTIVE[model]]), stored)
    if model in EQUIDISTANT:
        return Calibrated(points, Camera.fisheye(matrix, padded[:4]), stored)
    flat = (points - matrix[:2, 2]) / (fx, fy) @ np.array([1, 1j])
    angles = TO_ANGLES[model](flat, *coefficients)
    return Calibrated(
        np.column_stack([angles.real, angles.imag]) * (fx, fy) + matrix[:2, 2], Camera.fisheye(matrix), stored
    )


# Each of these takes points u + iv on the sensor, in focal lengths. The length of its result is the angle to the axis.


def _field_of_view(flat: np.ndarray, omega: float) -> np.ndarray:
    """Invert the model of Devernay and Faugeras (2001)."""
    omega = omega or 1e-9
    return _towards(flat, np.sin(omega * abs(flat)), 2 * np.tan(omega / 2) * np.cos(omega * abs(flat)))


def _division(flat: np.ndarray, k: float) -> np.ndarray:
    """Invert the model of Fitzgibbon (2001)."""
    return _towards(flat, abs(flat), 1 + k * abs(flat) ** 2)


def _unified(flat: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    """Invert the enhanced unified model of Khomutenko et al. (2016)."""
    square = beta * abs(flat) ** 2
    return _towards(
        flat, abs(flat), (1 - alpha**2 * square) / (alpha * np.sqrt(1 - (2 * alpha - 1) * square) + 1 - alpha)
    )


def _thin_prism(flat: np.ndarray, *coefficients: float) -> np.ndarray:
    k1, k2, p1, p2, k3, k4, sx, sy = coefficients
    return _inverse(lambda z: _radial(z, k1, k2, k3, k4) + _tangential(z, p2, p1) + complex(sx, sy) * abs(z) ** 2, flat)


def _radial_tangential_prism(flat: np.ndarray, *coefficients: float) -> np.ndarray:
    *radial, px, py, sx1, sx2, sy1, sy2 = coefficients

    def distorted(angles: np.ndarray) -> np.ndarray:
        z = _radial(angles, *radial)
        return z + _tangential(z, px, py) + complex(sx1, sy1) * abs(z) ** 2 + complex(sx2, sy2) * abs(z) ** 4

    return _inverse(distorted, flat)


def _towards(flat: np.ndarray, across: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    return np.arctan2(across, ahead) * np.exp(1j * np.angle(flat))


def _radial(z: np.ndarray, *coefficients: float) -> np.ndarray:
    return z * np.polyval([*coefficients[::-1], 1], abs(z) ** 2)


def _tangential(z: np.ndarray, px: float, py: float) -> np.ndarray:
    return complex(px, py) * abs(z) ** 2 + 2 * z * (px * z.real + py * z.imag)


def _inverse(distorted: Callable[[np.ndarray], np.ndarray], target: np.ndarray) -> np.ndarray:
    """Solve `distorted(z) = target` by Newton's method, with slopes from differences."""
    z, step = target, 1e-7
    for _ in range(NEWTON_STEPS):
        value = distorted(z)
        along_u, along_v, gap = (
            (distorted(z + step) - value) / step,
            (distorted(z + 1j * step) - value) / step,
            target - value,
        )
        z = z + ((gap.conj() * along_v).imag + 1j * (along_u.conj() * gap).imag) / (along_u.conj() * along_v).imag
    return z


TO_ANGLES: dict[int, Callable[..., np.ndarray]] = {
    FOV: _field_of_view,
    THIN_PRISM: _thin_prism,
    RADIAL_TANGENTIAL_PRISM: _radial_tangential_prism,
    SIMPLE_DIVISION: _division,
    DIVISION: _division,
    UNIFIED: _unified,
}
