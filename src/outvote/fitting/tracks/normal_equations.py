"""The normal equations of one rigid motion and the lens. Depths are eliminated by the Schur complement."""

import math
from typing import NamedTuple

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D, F64_2D
from outvote.fitting.tracks.reprojection import (
    BATCH,
    FIRST,
    FROM_X,
    FROM_Y,
    GAIN,
    INVERSE_DEPTH,
    SCALE,
    SEEN,
    SEEN_X,
    SEEN_Y,
    TO_X,
    TO_Y,
    Motion,
    X,
    Y,
    Z,
    camera_at,
    project,
    ray,
)
from outvote.numerics.triples import row_of

# The unknowns are a zoom, a rotation and a translation for each step, the last frame's zoom, and the lens.
STEP_UNKNOWNS = 7
TURN, SHIFT, FORWARD = 1, 4, 6  # their places within a step
STEP_COLUMNS = STEP_UNKNOWNS + 1  # a step also depends on the next zoom
LENS_UNKNOWNS = 5
# A step's Jacobian has those columns, the lens's and the error, and then the derivative by the first inverse depth.
BY_DEPTH = STEP_COLUMNS + LENS_UNKNOWNS + 1
DOWN = (BY_DEPTH + 1) * BATCH  # from the Jacobian of x to that of y
GROUP = 4  # columns whose products are summed at a time; tables have room for so many more


class Equations(NamedTuple):
    """The normal equations, and room for a batch. Tables are flat, with `BATCH` numbers in each column."""

    normal: F64_2D  # the lower triangle, with the gradient as its last row
    weights: F64_1D  # for each track, the root of its weight
    jacobian: F64_1D
    products: F64_1D  # of one column with the others of its table
    coupling: F64_1D  # for each track, the normal matrix's row for its first inverse depth,
    information: F64_1D  # and the diagonal entry


@stage
def add_batch(notes: F64_2D, count: int, motion: Motion, equations: Equations) -> None:
    """Add triangulated tracks, from the last step to the first."""
    normal, coupling, information = equations.normal, equations.coupling, equations.information
    for place in range(len(normal) + GROUP):
        column = coupling[place * BATCH :]
        for track in range(count):
            column[track] = 0.0
    information[:] = 1e-30
    for step in range(len(motion.known) - 1, -1, -1):
        _add_later_steps(notes[step], count, STEP_UNKNOWNS * step, equations)
        _differentiate(notes[step], count, motion, step, equations.weights, equations.jacobian)
        _add_step(count, STEP_UNKNOWNS * step, equations)
    first = notes[-1, FIRST:]
    for track in range(count):  # a point that cheirality holds at infinity is not free to move
        information[track] = (first[track] > 0) / math.sqrt(information[track])
    for place in range(len(normal)):
        column = coupling[place * BATCH :]
        for track in range(count):
            column[track] *= information[track]
        _add_products(column, coupling, 0, place + 1, count, -1.0, normal[place])


@subkernel
def _add_later_steps(note: F64_1D, count: int, start: int, equations: Equations) -> None:
    """A step's forward translation acts on the later steps just as some change of the first inverse depth does."""
    normal, coupling, information = equations.normal, equations.coupling, equations.information
    as_depth, sums, forward = equations.jacobian, equations.products, start + FORWARD
    sums[:] = 0.0
    for track in range(count):
        as_depth[track] = (
            -note[SEEN + track] * note[INVERSE_DEPTH + track] ** 2 / (note[GAIN + track] * note[Z + track])
        )
    own = coupling[forward * BATCH :]
    for track in range(count):
        own[track] = as_depth[track] * information[track]
    _add_products(as_depth, coupling, forward, len(normal), count, 1.0, sums)
    for place in range(forward, len(normal)):
        normal[place, forward] += sums[place]


@subkernel
def _add_step(count: int, start: int, equations: Equations) -> None:
    normal, jacobian, products, information = (
        equations.normal,
        equations.jacobian,
        equations.products,
        equations.information,
    )
    lens_offset, by_depth = len(normal) - BY_DEPTH, jacobian[BY_DEPTH * BATCH :]
    for i in range(BY_DEPTH):
        row, column, sums = i + (start if i < STEP_COLUMNS else lens_offset), jacobian[i * BATCH :], products
        sums[: BY_DEPTH + GROUP] = 0.0
        _add_products(column, jacobian, 0, i + 1, count, 1.0, sums)
        _add_products(column[DOWN:], jacobian[DOWN:], 0, i + 1, count, 1.0, sums)
        for j in range(i + 1):
            normal[row, j + (start if j < STEP_COLUMNS else lens_offset)] += sums[j]
        coupling = equations.coupling[row * BATCH :]
        for track in range(count):
            coupling[track] += column[track] * by_depth[track] + column[DOWN + track] * by_depth[DOWN + track]
    for track in range(count):
        information[track] += by_depth[track] ** 2 + by_depth[DOWN + track] ** 2


@subkernel
def _add_products(column: F64_1D, table: F64_1D, first: int, stop: int, count: int, sign: float, sums: F64_1D) -> None:
    """Add the products of one column with some of a table's to `sums`, and maybe those with the next few."""
    for place in range(first, stop, GROUP):
        others, a, b, c, d = table[place * BATCH :], 0.0, 0.0, 0.0, 0.0
        for track in range(count):
            value = column[track]
            a, b = a + value * others[track], b + value * others[BATCH + track]
            c, d = c + value * others[2 * BATCH + track], d + value * others[3 * BATCH + track]
        four = sums[place:]
        four[0], four[1], four[2], four[3] = (
            four[0] + sign * a,
            four[1] + sign * b,
            four[2] + sign * c,
            four[3] + sign * d,
        )


@subkernel
def _differentiate(note: F64_1D, count: int, motion: Motion, step: int, weights: F64_1D, jacobian: F64_1D) -> None:
    """Fill in a step's weighted Jacobian."""
    rotation, translation = motion.rotations[step], row_of(motion.translations, step)
    right, down, ahead = row_of(rotation, 0), row_of(rotation, 1), row_of(rotation, 2)
    before, after = camera_at(motion, step), camera_at(motion, step + 1)
    for track in range(count):
        inverse_depth, scale = note[INVERSE_DEPTH + track], note[SCALE + track] * weights[track]
        u, v, growth = project(note, track, translation, inverse_depth)
        turn, ray_x, ray_y, ray_z = growth * scale, note[X + track], note[Y + track], note[Z + track]
        shift, depth = turn * inverse_depth, turn * note[GAIN + track]
        x, y, slope, radial = ray(note[FROM_X + track], note[FROM_Y + track], before)
        next_radial = ray(note[TO_X + track], note[TO_Y + track], after)[3]
        ux, uy = turn * (right[0] - u * ahead[0]), turn * (right[1] - u * ahead[1])
        vx, vy = turn * (down[0] - v * ahead[0]), turn * (down[1] - v * ahead[1])
        outwards_u, outwards_v, seen_u, seen_v = ux * x + uy * y, vx * x + vy * y, u * scale, v * scale
        turn_u = -u * ray_y * turn, (ray_z + u * ray_x) * turn, -ray_y * turn
        turn_v = -(ray_z + v * ray_y) * turn, v * ray_x * turn, ray_x * turn
        motion_u = -outwards_u, *turn_u, shift, 0.0, -u * shift, seen_u
        motion_v = -outwards_v, *turn_v, 0.0, shift, -v * shift, seen_v
        bend_u, bend_v = outwards_u * radial - seen_u * next_radial, outwards_v * radial - seen_v * next_radial
        weight = weights[track] * note[SEEN + track]
        lens_u = seen_u - outwards_u, bend_u, weight - ux * slope, -uy * slope, uy * y
        lens_v = seen_v - outwards_v, bend_v, -vx * slope, weight - vy * slope, vy * y - seen_v
        rest_u = (u - note[SEEN_X + track]) * scale, (translation[0] - u * translation[2]) * depth
        rest_v = (v - note[SEEN_Y + track]) * scale, (translation[1] - v * translation[2]) * depth
        by_x, by_y = motion_u + lens_u + rest_u, motion_v + lens_v + rest_v
        for column in range(BY_DEPTH + 1):
            jacobian[column * BATCH + track], jacobian[DOWN + column * BATCH + track] = by_x[column], by_y[column]
