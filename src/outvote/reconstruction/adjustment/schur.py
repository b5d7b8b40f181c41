"""The loops of bundle adjustment: reprojection, and the elimination of points by the Schur complement.

Cameras' unknowns come in blocks of six: a pose (a turn, then a shift) or a lens (focal length, aspect ratio,
principal point, two radial coefficients). Jacobians are cheaper to compute twice than to store.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel

BLOCK = 6
POSE, LENS, POINT, RESIDUAL = 0, 6, 12, 15  # where each part starts in a row of the Jacobian
BEHIND = 1e4  # the error, in pixels, of a point behind its camera


class Unknowns(NamedTuple):
    poses: np.ndarray  # (views, 3, 4): camera from world
    lenses: np.ndarray  # (lenses, 6)
    points: np.ndarray  # (points, 3)


class Sightings(NamedTuple):
    """Where each point was seen. Those of point `p` are the rows `starts[p]:starts[p + 1]`."""

    starts: np.ndarray
    views: np.ndarray
    lenses: np.ndarray
    pixels: np.ndarray
    precisions: np.ndarray  # a residual is the error in pixels times this


class Layout(NamedTuple):
    """Where unknowns stand in the reduced system; -1 for those that stay fixed."""

    pose_blocks: np.ndarray
    lens_blocks: np.ndarray
    slots: np.ndarray  # for two blocks a <= b, which of the stored 6×6 matrices joins them


@subkernel
def project(pose: Any, lens: Any, point: Any) -> tuple[float, float, float, float, float]:
    """The pixel, the undistorted position at unit depth, and the inverse depth."""
    nearness = 1 / (pose[2, 0] * point[0] + pose[2, 1] * point[1] + pose[2, 2] * point[2] + pose[2, 3])
    x = (pose[0, 0] * point[0] + pose[0, 1] * point[1] + pose[0, 2] * point[2] + pose[0, 3]) * nearness
    y = (pose[1, 0] * point[0] + pose[1, 1] * point[1] + pose[1, 2] * point[2] + pose[1, 3]) * nearness
    squared = x * x + y * y
    zoom = lens[0] * (1 + squared * (lens[4] + squared * lens[5]))
    return zoom * x + lens[2], zoom * lens[1] * y + lens[3], x, y, nearness


@kernel
def measure(unknowns: Unknowns, seen: Sightings, errors: Any) -> None:
    """The reprojection error of each sighting, in pixels."""
    for point in range(len(unknowns.points)):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
            u, v, _, _, nearness = project(pose, lens, unknowns.points[point])
            error = math.sqrt((u - seen.pixels[row, 0]) ** 2 + (v - seen.pixels[row, 1]) ** 2)
            errors[row] = error if nearness > 0 and error < BEHIND else BEHIND


@subkernel
def _linearize(unknowns: Unknowns, seen: Sightings, point: int, row: int, reach: float, jacobian: Any) -> None:
    """Two rows of derivatives with their residuals, weighted for Cauchy's loss of scale `reach`."""
    pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
    u, v, x, y, nearness = project(pose, lens, unknowns.points[point])
    precision, errors = seen.precisions[row], (u - seen.pixels[row, 0], v - seen.pixels[row, 1])
    weight = precision / math.sqrt(1 + (errors[0] ** 2 + errors[1] ** 2) * (precision / reach) ** 2)
    weight = weight if nearness > 0 else 0.0
    squared = x * x + y * y
    radial, slope = 1 + squared * (lens[4] + squared * lens[5]), 2 * lens[4] + 4 * squared * lens[5]
    for axis in range(2):
        out, along, focal = jacobian[axis], y if axis else x, weight * lens[0] * (lens[1] if axis else 1.0)
        by_x = focal * (slope * along * x + (0.0 if axis else radial))
        by_y = focal * (slope * along * y + (radial if axis else 0.0))
        by_z = -(by_x * x + by_y * y)
        out[POSE], out[POSE + 1], out[POSE + 2] = y * by_z - by_y, by_x - x * by_z, x * by_y - y * by_x
        out[POSE + 3], out[POSE + 4], out[POSE + 5] = by_x * nearness, by_y * nearness, by_z * nearness
        out[LENS], out[LENS + 1] = focal / lens[0] * radial * along, axis * weight * lens[0] * radial * y
        out[LENS + 2], out[LENS + 3] = (1 - axis) * weight, axis * weight
        out[LENS + 4], out[LENS + 5] = focal * along * squared, focal * along * squared * squared
        for k in range(3):
            out[POINT + k] = (by_x * pose[0, k] + by_y * pose[1, k] + by_z * pose[2, k]) * nearness
        out[RESIDUAL] = weight * errors[axis]


@subkernel
def _add_product(target: Any, jacobian: Any, left: int, right: int) -> None:
    """Add the product of two parts of the Jacobian, which start at the columns `left` and `right`."""
    for i in range(target.shape[0]):
        first, second = jacobian[0, left + i], jacobian[1, left + i]
        for j in range(target.shape[1]):
            target[i, j] += first * jacobian[0, right + j] + second * jacobian[1, right + j]


@subkernel
def _factor(normal: Any, damping: float) -> None:
    """Replace the lower triangle of a point's 3×3 normal matrix by its damped Cholesky factor."""
    extra = damping * (normal[0, 0] + normal[1, 1] + normal[2, 2]) * 1e-2 + 1e-30
    for i in range(3):
        for j in range(i + 1):
            rest = normal[i, j]
            for k in range(j):
                rest -= normal[i, k] * normal[j, k]
            normal[i, j] = math.sqrt(max(rest, 0.0) + extra) if i == j else rest / normal[j, j]


@subkernel
def _forward(factor: Any, a: float, b: float, c: float) -> tuple[float, float, float]:
    a = a / factor[0, 0]
    b = (b - factor[1, 0] * a) / factor[1, 1]
    return a, b, (c - factor[2, 0] * a - factor[2, 1] * b) / factor[2, 2]


@kernel
def mark_joined(seen: Sightings, layout: Layout) -> None:
    """Set the slots of blocks that share a point to 1."""
    for point in range(len(seen.starts) - 1):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            for other in range(row, seen.starts[point + 1]):
                for a in (layout.pose_blocks[seen.views[row]], layout.lens_blocks[seen.lenses[row]]):
                    for b in (layout.pose_blocks[seen.views[other]], layout.lens_blocks[seen.lenses[other]]):
                        if min(a, b) >= 0:
                            layout.slots[min(a, b), max(a, b)] = 1


@kernel(allocates=True)
def eliminate_points(
    unknowns: Unknowns, seen: Sightings, layout: Layout, reach: float, damping: float, matrices: Any, gradient: Any
) -> None:
    """Add the cameras' normal equations, with the points eliminated, to `matrices` and `gradient`."""
    jacobian, normal = np.zeros((2, RESIDUAL + 1)), np.zeros((3, 4))
    couplings = np.zeros((len(gradient), 3, BLOCK))  # of the current point with each block
    touched, last_point = np.zeros(len(gradient), np.int64), np.zeros(len(gradient), np.int64)
    for point in range(len(unknowns.points)):
        count = 0
        normal.fill(0.0)
        for row in range(seen.starts[point], seen.starts[point + 1]):
            _linearize(unknowns, seen, point, row, reach, jacobian)
            _add_product(normal, jacobian, POINT, POINT)  # its fourth column is the point's gradient
            pose, lens = layout.pose_blocks[seen.views[row]], layout.lens_blocks[seen.lenses[row]]
            if min(pose, lens) >= 0:
                _add_product(matrices[layout.slots[pose, lens]], jacobian, POSE, LENS)
            for block, part in ((pose, POSE), (lens, LENS)):
                if block < 0:
                    continue
                if last_point[block] != point + 1:
                    last_point[block], touched[count] = point + 1, block
                    couplings[block].fill(0.0)
                    count += 1
                _add_product(matrices[layout.slots[block, block]], jacobian, part, part)
                _add_product(couplings[block], jacobian, POINT, part)
                _add_product(gradient[block], jacobian, RESIDUAL, part)
        _factor(normal, damping)
        _subtract_point(normal, couplings, touched[:count], layout.slots, matrices, gradient)


@subkernel
def _subtract_point(factor: Any, couplings: Any, touched: Any, slots: Any, matrices: Any, gradient: Any) -> None:
    pull = _forward(factor, factor[0, 3], factor[1, 3], factor[2, 3])
    for block in touched:
        w = couplings[block]
        for j in range(BLOCK):
            w[0, j], w[1, j], w[2, j] = _forward(factor, w[0, j], w[1, j], w[2, j])
            gradient[block, 0, j] -= w[0, j] * pull[0] + w[1, j] * pull[1] + w[2, j] * pull[2]
    for a in touched:
        for b in touched:
            if a <= b:
                target, left, right = matrices[slots[a, b]], couplings[a], couplings[b]
                for i in range(BLOCK):
                    x, y, z = left[0, i], left[1, i], left[2, i]
                    for j in range(BLOCK):
                        target[i, j] -= x * right[0, j] + y * right[1, j] + z * right[2, j]


@kernel(allocates=True)
def move_points(
    unknowns: Unknowns, seen: Sightings, pose_steps: Any, lens_steps: Any, reach: float, damping: float, moved: Any
) -> None:
    """Where the points go when the cameras take their steps."""
    jacobian, normal = np.zeros((2, RESIDUAL + 1)), np.zeros((3, 4))
    for point in range(len(unknowns.points)):
        normal.fill(0.0)
        for row in range(seen.starts[point], seen.starts[point + 1]):
            _linearize(unknowns, seen, point, row, reach, jacobian)
            for axis in range(2):
                for k in range(BLOCK):
                    jacobian[axis, RESIDUAL] += jacobian[axis, POSE + k] * pose_steps[seen.views[row], k]
                    jacobian[axis, RESIDUAL] += jacobian[axis, LENS + k] * lens_steps[seen.lenses[row], k]
            _add_product(normal, jacobian, POINT, POINT)
        _factor(normal, damping)
        x, y, z = _forward(normal, normal[0, 3], normal[1, 3], normal[2, 3])
        z = z / normal[2, 2]
        y = (y - normal[2, 1] * z) / normal[1, 1]
        x = (x - normal[1, 0] * y - normal[2, 0] * z) / normal[0, 0]
        for k, step in enumerate((x, y, z)):
            moved[point, k] = unknowns.points[point, k] - step
