"""Planes, spheres, cylinders, cones and tori are all a line or a circle that is turned about an axis.

In that one form, a kernel can measure a point against the shapes of all its neighbours. A shape is a vector: a point
of the axis, its unit direction, two numbers for the profile, and the kind. With a point at a radius and a height,

- a line's distance is `cos(first) * radius - sin(first) * height - second`;
- a circle's distance is `hypot(radius - first, height) - second`.
"""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, ReadOnly
from outvote.models.curved.cone import LEAST_SINE, Cone
from outvote.models.curved.cylinder import Cylinder
from outvote.models.curved.sphere import Sphere
from outvote.models.curved.torus import Torus
from outvote.models.flats.family import positive_sign
from outvote.models.flats.plane import Plane
from outvote.numerics.cholesky import factorize, substitute
from outvote.numerics.probability import CAUCHY_SCALE

# These are the kinds, the simplest first.
PLANE, SPHERE, CYLINDER, CONE, TORUS = range(5)
MODELS: tuple[Any, ...] = Plane, Sphere, Cylinder, Cone, Torus
# A shape has this many numbers. A line also keeps the cosine and sine of its angle.
FIRST, SECOND, KIND, COSINE, SINE, SIZE = range(6, 12)
# A step shifts across the axis (twice) and along it, tilts (twice), and changes the profile. Each kind may do these.
STEPS = 7
IS_FREE = np.array(
    [[0, 0, 0, 1, 1, 0, 1], [1, 1, 1, 0, 0, 0, 1], [1, 1, 0, 1, 1, 0, 1], [1, 1, 0, 1, 1, 1, 1], [1] * STEPS], float
)
# This share of the diagonal damps a step, which keeps a nearly flat shape from jumping.
DAMPING = 1e-7
# A refit ends once a step lowers the loss by less than this share.
CONVERGED = 0.003
# Gaussian noise has this many times its mean absolute value as its sigma.
SIGMAS_IN_MEAN = math.sqrt(math.pi / 2)


def new_shape(kind: int, origin: np.ndarray, axis: np.ndarray, first: float, second: float) -> np.ndarray:
    """Return a shape's vector."""
    return np.array([*origin.tolist(), *axis.tolist(), first, second, kind, math.cos(first), math.sin(first)])


def as_model(shape: np.ndarray, center: np.ndarray) -> Any:
    """Return the model that users see, for points from which `center` was subtracted."""
    origin, axis, (first, second, kind, cosine, sine) = shape[:3] + center, shape[3:6], shape[FIRST:]
    if kind == PLANE:
        return Plane(axis * positive_sign(axis), (second - axis @ origin) * positive_sign(axis))
    if kind == CONE:
        cosine, sine, second = np.array([cosine, sine, second]) * math.copysign(1, cosine)
        axis, sine = axis * math.copysign(1, sine), max(abs(sine), LEAST_SINE)
        return Cone(origin - axis * (second / sine), axis, math.degrees(math.atan2(sine, cosine)))
    if kind == TORUS:
        return Torus(origin, axis * positive_sign(axis), first, second)
    return Sphere(origin, second) if kind == SPHERE else Cylinder(origin, axis * positive_sign(axis), second)


def shape_of(model: Any) -> np.ndarray:
    """Undo `as_model`."""
    if isinstance(model, Plane):
        return new_shape(PLANE, np.zeros(3), model.normal, math.pi / 2, model.offset)
    if isinstance(model, Cone):
        return new_shape(CONE, model.apex, model.direction, math.radians(model.half_angle), 0.0)
    if isinstance(model, Torus):
        return new_shape(TORUS, model.center, model.axis, model.major_radius, model.minor_radius)
    if isinstance(model, Sphere):
        return new_shape(SPHERE, model.center, np.eye(3)[0], 0.0, model.radius)
    return new_shape(CYLINDER, model.point, model.direction, 0.0, model.radius)


def measure(shape: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points' signed distances, and the shape's normals there."""
    distances, normals = np.empty(len(points)), np.empty((len(points), 3))
    _measure_all(shape, points, distances, normals)
    return distances, normals


def refit(shape: np.ndarray, points: np.ndarray, steps: int = 8) -> tuple[np.ndarray, float]:
    """Return the shape after robust Gauss-Newton steps, and the points' noise about it."""
    shape, scratch = shape.copy(), np.empty((STEPS + 3, SIZE))
    return shape, _refit(shape, points, steps, scratch)


@subkernel
def distance_and_normal(shape: np.ndarray, point: np.ndarray) -> tuple[float, float, float, float]:
    """Return a point's signed distance, and the shape's unit normal there."""
    distance, _, _, outward, upward, ex, ey, ez = _locate(shape, point)
    return (
        distance,
        outward * ex + upward * shape[3],
        outward * ey + upward * shape[4],
        outward * ez + upward * shape[5],
    )


@subkernel
def _locate(shape: np.ndarray, point: np.ndarray) -> tuple[float, ...]:
    """Return the distance, the radius and height, the distance's slopes along those, and the radius's direction."""
    x, y, z = point[0] - shape[0], point[1] - shape[1], point[2] - shape[2]
    height = x * shape[3] + y * shape[4] + z * shape[5]
    x, y, z = x - height * shape[3], y - height * shape[4], z - height * shape[5]
    radius = math.sqrt(x * x + y * y + z * z) + 1e-150
    if shape[KIND] == SPHERE or shape[KIND] == TORUS:
        length = math.sqrt((radius - shape[FIRST]) ** 2 + height**2) + 1e-150
        outward, upward = (radius - shape[FIRST]) / length, height / length
    else:
        outward, upward = shape[COSINE], -shape[SINE]
        length = outward * radius + upward * height
    inverse = 1 / radius
    return length - shape[SECOND], radius, height, outward, upward, x * inverse, y * inverse, z * inverse


@kernel
def _measure_all(shape: F64_1D, points: ReadOnly[F64_2D], distances: F64_1D, normals: F64_2D) -> None:
    for row in range(len(points)):
        distances[row], normals[row, 0], normals[row, 1], normals[row, 2] = distance_and_normal(shape, points[row])


@kernel
def _refit(shape: F64_1D, points: F64_2D, steps: int, scratch: F64_2D) -> float:
    """The scratch holds the normal equations, a step, and a trial shape."""
    step, trial, sigma = scratch[STEPS], scratch[STEPS + 1], _noise(shape, points)
    for _ in range(steps):
        across = _across(shape)
        _sum_normal_equations(shape, points, across, CAUCHY_SCALE * sigma + 1e-150, scratch)
        factorize(scratch, STEPS, DAMPING, 1e-150, 1e-150)
        substitute(scratch, STEPS, step)
        after = math.inf
        for share in (1.0, 0.3, 0.05):
            _move(shape, step, share, across, trial)
            after = _noise(trial, points)
            if after < sigma:
                break
        if not after < sigma:
            break
        for index in range(SIZE):
            shape[index] = trial[index]
        sigma, gain = after, 1 - after / sigma
        if gain < CONVERGED:
            break
    return sigma


@stage
def _noise(shape: F64_1D, points: F64_2D) -> float:
    """Return sigma from the mean absolute distance, which a few strays raise less than they do the squares."""
    total = 0.0
    for row in range(len(points)):
        total += abs(_locate(shape, points[row])[0])
    return SIGMAS_IN_MEAN * total / len(points)


@subkernel
def _across(shape: np.ndarray) -> tuple[float, ...]:
    """Return two unit vectors across the axis (Duff et al. 2017)."""
    x, y, z = shape[3], shape[4], shape[5]
    sign = math.copysign(1.0, z)
    factor = -1 / (sign + z)
    return 1 + sign * x * x * factor, sign * x * y * factor, -sign * x, x * y * factor, sign + y * y * factor, -y


@subkernel
def _sum_normal_equations(shape: np.ndarray, points: np.ndarray, across: Any, scale: float, system: np.ndarray) -> None:
    kind, (ux, uy, uz, vx, vy, vz) = int(shape[KIND]), across
    system[: STEPS + 1] = 0.0
    for row in range(len(points)):
        distance, radius, height, outward, upward, ex, ey, ez = _locate(shape, points[row])
        u, v, lever = ex * ux + ey * uy + ez * uz, ex * vx + ey * vy + ez * vz, upward * radius - outward * height
        slopes = -outward * u, -outward * v, -upward, lever * u, lever * v, lever if kind == CONE else -outward, -1.0
        weight = 1 / (1 + (distance / scale) ** 2)
        for one in range(STEPS):
            system[STEPS, one] -= weight * slopes[one] * distance
            for other in range(STEPS):
                system[one, other] += weight * slopes[one] * slopes[other]
    for one in range(STEPS):
        system[STEPS, one] *= IS_FREE[kind, one]
        for other in range(STEPS):
            system[one, other] *= IS_FREE[kind, one] * IS_FREE[kind, other]
        system[one, one] += 1 - IS_FREE[kind, one]


@subkernel
def _move(shape: np.ndarray, step: np.ndarray, share: float, across: Any, moved: np.ndarray) -> None:
    factor = 1 / math.sqrt(1 + share**2 * (step[3] ** 2 + step[4] ** 2))
    for axis in range(3):
        u, v, along = across[axis], across[3 + axis], shape[3 + axis]
        moved[axis] = shape[axis] + share * (step[0] * u + step[1] * v + step[2] * along)
        moved[3 + axis] = factor * (along + share * (step[3] * u + step[4] * v))
    moved[FIRST], moved[SECOND] = shape[FIRST] + share * step[5], shape[SECOND] + share * step[6]
    moved[KIND], moved[COSINE], moved[SINE] = shape[KIND], math.cos(moved[FIRST]), math.sin(moved[FIRST])
