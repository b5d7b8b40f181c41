"""The loops of bundle adjustment: reprojection, and the elimination of points by the Schur complement.

Cameras' unknowns come in blocks of six: a pose (a turn, then a shift) or a lens (focal length, aspect ratio,
principal point, two radial coefficients). Jacobians are cheaper to compute twice than to store.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D, F64_4D, I32_2D, I64_1D
from outvote.numerics import cholesky

BLOCK = 6
# The error of a point behind its camera, in pixels: beyond any tolerance, but finite, so that costs can be compared.
BEHIND = 1e4
# A point is damped alike in all directions, by this share of its matrix's trace for each unit of damping. Its depth
# is far less certain than its direction, and more would keep that from moving.
POINT_DAMPING = 1e-2

Rows = tuple[Any, Any]  # of the Jacobian, for the two coordinates of a pixel


class Unknowns(NamedTuple):
    """All that bundle adjustment moves."""

    poses: F64_3D  # (views, 3, 4): camera from world
    lenses: F64_2D  # (lenses, 6)
    points: F64_2D  # (points, 3)


class Observations(NamedTuple):
    """Where each point was seen. Those of point `p` are the rows `starts[p]:starts[p + 1]`."""

    starts: I64_1D
    views: I64_1D
    lenses: I64_1D
    pixels: F64_2D
    precisions: F64_1D  # a residual is the error in pixels times this


class Layout(NamedTuple):
    """Where unknowns stand in the reduced system; -1 for those that stay fixed."""

    pose_blocks: I64_1D
    lens_blocks: I64_1D
    slots: I32_2D  # for two blocks a <= b, which of the stored 6×6 matrices joins them


@subkernel
def project(pose: Any, lens: Any, point: Any) -> tuple[float, float, float, float, float]:
    """The pixel, the undistorted position at unit depth, and the inverse depth."""
    inverse_depth = 1 / (pose[2, 0] * point[0] + pose[2, 1] * point[1] + pose[2, 2] * point[2] + pose[2, 3])
    x = (pose[0, 0] * point[0] + pose[0, 1] * point[1] + pose[0, 2] * point[2] + pose[0, 3]) * inverse_depth
    y = (pose[1, 0] * point[0] + pose[1, 1] * point[1] + pose[1, 2] * point[2] + pose[1, 3]) * inverse_depth
    squared = x * x + y * y
    zoom = lens[0] * (1 + squared * (lens[4] + squared * lens[5]))
    return zoom * x + lens[2], zoom * lens[1] * y + lens[3], x, y, inverse_depth


@kernel
def measure(unknowns: Unknowns, seen: Observations, errors: F64_1D) -> None:
    """The reprojection error of each observation, in pixels."""
    for point in range(len(unknowns.points)):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
            u, v, _, _, inverse_depth = project(pose, lens, unknowns.points[point])
            error = math.sqrt((u - seen.pixels[row, 0]) ** 2 + (v - seen.pixels[row, 1]) ** 2)
            errors[row] = error if inverse_depth > 0 and error < BEHIND else BEHIND


def typical_depths(unknowns: Unknowns, seen: Observations) -> np.ndarray:
    """Return, for each view, the harmonic mean of its points' depths, which distant points do not sway."""
    sums, counts = np.zeros(len(unknowns.poses)), np.bincount(seen.views, minlength=len(unknowns.poses))
    _sum_inverse_depths(unknowns, seen, sums)
    return np.divide(counts, sums, out=np.ones(len(sums)), where=sums > 0)


@kernel
def _sum_inverse_depths(unknowns: Unknowns, seen: Observations, sums: F64_1D) -> None:
    for point in range(len(unknowns.points)):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
            sums[seen.views[row]] += abs(project(pose, lens, unknowns.points[point])[4])


@subkernel
def _linearize(
    unknowns: Unknowns, seen: Observations, point: int, row: int, loss_scale: float
) -> tuple[Rows, Rows, Rows]:
    """Return the derivatives by the pose, by the lens, and by the point, weighted for Cauchy's loss (IRLS).

    Those by the point end with the residual. They are tuples, whose fixed lengths let loops over them unroll.
    """
    pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
    u, v, x, y, inverse_depth = project(pose, lens, unknowns.points[point])
    precision, error_u, error_v = seen.precisions[row], u - seen.pixels[row, 0], v - seen.pixels[row, 1]
    weight = precision / math.sqrt(1 + (error_u**2 + error_v**2) * (precision / loss_scale) ** 2)
    weight = weight if inverse_depth > 0 else 0.0
    squared = x * x + y * y
    radial, slope = 1 + squared * (lens[4] + squared * lens[5]), 2 * lens[4] + 4 * squared * lens[5]
    fu, fv, place = weight * lens[0], weight * lens[0] * lens[1], (x, y, inverse_depth)
    pose_u, point_u = _chain(pose, place, fu * (slope * x * x + radial), fu * slope * x * y, weight * error_u)
    pose_v, point_v = _chain(pose, place, fv * slope * x * y, fv * (slope * y * y + radial), weight * error_v)
    lens_u = weight * radial * x, 0.0, weight, 0.0, fu * x * squared, fu * x * squared**2
    lens_v = weight * lens[1] * radial * y, fu * radial * y, 0.0, weight, fv * y * squared, fv * y * squared**2
    return (pose_u, pose_v), (lens_u, lens_v), (point_u, point_v)


@kernel
def differentiate(unknowns: Unknowns, seen: Observations, slopes: F64_4D) -> None:
    """Give each observation its two rows of derivatives by the pose, by the lens and by the point, with no loss."""
    for point in range(len(unknowns.points)):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            by_pose, by_lens, by_point = _linearize(unknowns, seen, point, row, math.inf)
            for axis in range(2):
                for k in range(BLOCK):
                    slopes[row, 0, axis, k], slopes[row, 1, axis, k] = by_pose[axis][k], by_lens[axis][k]
                for k in range(3):
                    slopes[row, 2, axis, k] = by_point[axis][k]


@subkernel
def _chain(pose: Any, place: Any, by_x: float, by_y: float, residual: float) -> Rows:
    """From the derivatives by the position at unit depth, to those by the pose and by the point."""
    x, y, inverse_depth = place
    by_z = -(by_x * x + by_y * y)
    a, b, c = by_x * inverse_depth, by_y * inverse_depth, by_z * inverse_depth
    return (y * by_z - by_y, by_x - x * by_z, x * by_y - y * by_x, a, b, c), (
        a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0],
        a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1],
        a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2],
        residual,
    )


@subkernel
def _add_product(target: Any, left: Rows, right: Rows) -> None:
    """Add the first rows' outer product, and the second rows'."""
    for i in range(len(left[0])):
        for j in range(len(right[0])):
            target[i, j] += left[0][i] * right[0][j] + left[1][i] * right[1][j]


@subkernel
def _factorize(normal: Any, damping: float) -> None:
    """Replace a point's 3×3 normal matrix by its damped Cholesky factor."""
    ridge = damping * (normal[0, 0] + normal[1, 1] + normal[2, 2]) * POINT_DAMPING + 1e-30
    cholesky.factorize(normal, 3, 0.0, ridge, ridge)


@kernel
def mark_joined(seen: Observations, layout: Layout) -> None:
    """Set the slots of blocks that share a point to 1."""
    for point in range(len(seen.starts) - 1):
        for row in range(seen.starts[point], seen.starts[point + 1]):
            for other in range(row, seen.starts[point + 1]):
                for a in (layout.pose_blocks[seen.views[row]], layout.lens_blocks[seen.lenses[row]]):
                    for b in (layout.pose_blocks[seen.views[other]], layout.lens_blocks[seen.lenses[other]]):
                        if min(a, b) >= 0:
                            layout.slots[min(a, b), max(a, b)] = 1


def eliminate_points(
    unknowns: Unknowns, seen: Observations, layout: Layout, loss_scale: float, damping: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cameras' normal equations, with the points eliminated: `count` matrices, and each block's gradient."""
    blocks = len(layout.slots)
    matrices, gradient = np.zeros((count, BLOCK, BLOCK)), np.zeros((blocks, BLOCK))
    work = np.empty((4, 4)), np.zeros((blocks, 4, BLOCK)), np.empty(blocks, int), np.full(blocks, -1)
    _eliminate(unknowns, seen, layout, loss_scale, damping, work, matrices, gradient)
    return matrices, gradient


@kernel
def _eliminate(
    unknowns: Unknowns,
    seen: Observations,
    layout: Layout,
    loss_scale: float,
    damping: float,
    work: tuple[F64_2D, F64_3D, I64_1D, I64_1D],
    matrices: F64_3D,
    gradient: F64_2D,
) -> None:
    """The current point's `normal` matrix, and its `couplings` with each block, have the gradient as a fourth row."""
    normal, couplings, touched, last_point = work
    for point in range(len(unknowns.points)):
        count = 0
        normal.fill(0.0)
        for row in range(seen.starts[point], seen.starts[point + 1]):
            by_pose, by_lens, by_point = _linearize(unknowns, seen, point, row, loss_scale)
            _add_product(normal, by_point, by_point)
            pose, lens = layout.pose_blocks[seen.views[row]], layout.lens_blocks[seen.lenses[row]]
            if min(pose, lens) >= 0:
                _add_product(matrices[layout.slots[pose, lens]], by_pose, by_lens)
            for block, by_block in ((pose, by_pose), (lens, by_lens)):
                if block < 0:
                    continue
                if last_point[block] != point:
                    last_point[block], touched[count] = point, block
                    count += 1
                _add_product(matrices[layout.slots[block, block]], by_block, by_block)
                _add_product(couplings[block], by_point, by_block)
        _factorize(normal, damping)
        _subtract_point(normal, couplings, touched[:count], layout.slots, matrices, gradient)


@subkernel
def _subtract_point(factor: Any, couplings: Any, touched: Any, slots: Any, matrices: Any, gradient: Any) -> None:
    """This leaves the couplings at zero, for the next point."""
    pull = factor[3]
    cholesky.forward_substitute(factor, 3, pull)
    for block in touched:
        w = couplings[block]
        for j in range(BLOCK):
            cholesky.forward_substitute(factor, 3, w[:, j])
            gradient[block, j] += w[3, j] - w[0, j] * pull[0] - w[1, j] * pull[1] - w[2, j] * pull[2]
    for index, first in enumerate(touched):
        for second in touched[index:]:
            a, b = min(first, second), max(first, second)
            target, left, right = matrices[slots[a, b]], couplings[a], couplings[b]
            for j in range(BLOCK):
                x, y, z = right[0, j], right[1, j], right[2, j]
                for i in range(BLOCK):
                    target[i, j] -= left[0, i] * x + left[1, i] * y + left[2, i] * z
        for i in range(4):
            for j in range(BLOCK):
                couplings[first, i, j] = 0.0


def move_points(
    unknowns: Unknowns, seen: Observations, pose_steps: Any, lens_steps: Any, loss_scale: float, damping: float
) -> np.ndarray:
    """Where the points go when the cameras take their steps."""
    _move(
        unknowns, seen, pose_steps, lens_steps, loss_scale, damping, np.empty((4, 4)), moved := unknowns.points.copy()
    )
    return moved


@kernel
def _move(
    unknowns: Unknowns,
    seen: Observations,
    pose_steps: F64_2D,
    lens_steps: F64_2D,
    loss_scale: float,
    damping: float,
    normal: F64_2D,
    moved: F64_2D,
) -> None:
    for point in range(len(moved)):
        normal.fill(0.0)
        for row in range(seen.starts[point], seen.starts[point + 1]):
            by_pose, by_lens, (by_u, by_v) = _linearize(unknowns, seen, point, row, loss_scale)
            pose_step, lens_step, u, v = pose_steps[seen.views[row]], lens_steps[seen.lenses[row]], by_u[3], by_v[3]
            for k in range(BLOCK):
                u += by_pose[0][k] * pose_step[k] + by_lens[0][k] * lens_step[k]
                v += by_pose[1][k] * pose_step[k] + by_lens[1][k] * lens_step[k]
            _add_product(normal, ((*by_u[:3], u), (*by_v[:3], v)), (by_u[:3], by_v[:3]))
        _factorize(normal, damping)
        cholesky.substitute(normal, 3, normal[3])
        for axis in range(3):
            moved[point, axis] -= normal[3, axis]
