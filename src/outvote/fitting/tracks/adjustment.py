"""Bundle adjustment of one rigid motion and the lens. Depths are eliminated by the Schur complement."""

import math
from collections.abc import Callable

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D
from outvote.fitting.tracks.reprojection import (
    GAIN,
    INVERSE_DEPTH,
    NOTES,
    SCALE,
    SEEN_X,
    SEEN_Y,
    Motion,
    X,
    Y,
    Z,
    is_seen,
    note_focal_lengths,
    project,
    ray,
    triangulate,
)
from outvote.geometry.turning import turn_columns
from outvote.numerics import cholesky
from outvote.numerics.levenberg_marquardt import minimize

# The unknowns are a zoom, a rotation and a translation for each step, the last frame's zoom, and the lens.
STEP_UNKNOWNS = 7
TURN, SHIFT, FORWARD = 1, 4, 6  # their places within a step
STEP_COLUMNS = STEP_UNKNOWNS + 1  # a step also depends on the next zoom
LENS_UNKNOWNS = 5

# In image widths: the error that no tracker gets below, a twentieth of a pixel in an image of 640.
NOISE_FLOOR = 8e-5
# Standard deviations of the prior on the lens's entries, about zero. They are a few times tighter than lenses
# differ, since neighbouring tracks drift together and so overstate what they know.
LENS_SPREADS = 0.07, 0.02, 0.005, 0.005, 0.005
FREE_ZOOM = 0.3  # the same for a frame's zoom, which leaves it to the tracks
FIXED_ZOOM = 1e-5  # this holds it at zero
MOST_ITERATIONS = 20  # a start that needs more is in the wrong valley
LEAST_GAIN = 1e-3  # share of the cost; that is 0.2% of the errors
RIDGE = 1e-6  # far below one track's weight; it holds still what no track determines

Row = tuple[float, ...]


def adjust(tracks: np.ndarray, start: Motion, zooms: bool) -> tuple[float, Motion]:
    """Return the cost of the motion near `start` that best explains the tracks, and that motion."""
    if not len(known := np.flatnonzero(start.known)):
        return math.inf, start
    # A short-lived group is in few of the steps, and a solve takes time as their cube.
    steps, frames = slice(known[0], known[-1] + 1), slice(known[0], known[-1] + 2)
    problem = _Problem(np.ascontiguousarray(tracks[:, frames]), FREE_ZOOM if zooms else FIXED_ZOOM)
    rotations, translations, focals = start.rotations.copy(), start.translations.copy(), start.zooms.copy()
    part = Motion(rotations[steps], translations[steps], focals[frames], start.lens, start.known[steps])
    part = minimize(problem, part, MOST_ITERATIONS, LEAST_GAIN)
    rotations[steps], translations[steps], focals[frames] = part[:3]
    return problem.cost(part), Motion(rotations, translations, focals, part.lens, start.known)


class _Problem:
    """The least squares of `adjust`."""

    def __init__(self, tracks: np.ndarray, zoom_spread: float) -> None:
        self.tracks, self.zoom_spread, self.notes = tracks, zoom_spread, np.empty((tracks.shape[1], NOTES))
        self.coupling = np.empty(STEP_UNKNOWNS * (tracks.shape[1] - 1) + 1 + LENS_UNKNOWNS + 1)

    def cost(self, motion: Motion) -> float:
        return _cost(self.tracks, motion, self.zoom_spread, self.notes)

    def linearize(self, motion: Motion) -> Callable[[float], Motion]:
        normal = np.zeros((len(self.coupling),) * 2)
        _linearize(self.tracks, motion, self.zoom_spread, self.notes, self.coupling, normal)

        def take_step(damping: float) -> Motion:
            rotations, translations, zooms, lens, known = motion
            moved = Motion(rotations.copy(), translations.copy(), zooms.copy(), lens.copy(), known)
            _move(moved, normal.copy(), damping)
            return moved

        return take_step


@kernel
def _cost(tracks: F64_3D, motion: Motion, zoom_spread: float, notes: F64_2D) -> float:
    """Sum the fourth roots of the tracks' errors, which is robust without a threshold, and apply the prior."""
    note_focal_lengths(motion, notes)
    total, count, penalty = 0.0, 1e-30, 0.0
    for row in range(len(tracks)):
        error, freedoms = triangulate(tracks[row], motion, notes)
        if freedoms:
            total, count = total + freedoms * math.sqrt(math.sqrt(error + NOISE_FLOOR**2)), count + freedoms
    for entry in range(LENS_UNKNOWNS):
        penalty += (motion.lens[entry] / LENS_SPREADS[entry]) ** 2
    for zoom in motion.zooms:
        penalty += (zoom / zoom_spread) ** 2
    return total * (1 + penalty / (4 * count))


@kernel
def _linearize(
    tracks: F64_3D, motion: Motion, zoom_spread: float, notes: F64_2D, coupling: F64_1D, normal: F64_2D
) -> None:
    """Sum the lower triangle of the normal matrix, with the gradient as its last row. The weights are those of IRLS."""
    note_focal_lengths(motion, notes)
    total, count = 0.0, 1e-30
    for row in range(len(tracks)):
        error, freedoms = triangulate(tracks[row], motion, notes)
        if freedoms:
            root = math.sqrt(math.sqrt(error + NOISE_FLOOR**2))
            _add_track(tracks[row], motion, notes, root**-3, coupling, normal)
            total, count = total + freedoms * root, count + freedoms
    for entry in range(LENS_UNKNOWNS):
        place = len(normal) - 1 - LENS_UNKNOWNS + entry
        _add_prior(normal, place, motion.lens[entry], total / count / LENS_SPREADS[entry] ** 2)
    for frame in range(len(motion.zooms)):
        _add_prior(normal, STEP_UNKNOWNS * frame, motion.zooms[frame], total / count / zoom_spread**2)


@subkernel
def _add_prior(normal: F64_2D, place: int, value: float, weight: float) -> None:
    normal[place, place] += weight
    normal[-1, place] += weight * value


@subkernel
def _add_track(track: F64_2D, motion: Motion, notes: F64_2D, weight: float, coupling: F64_1D, normal: F64_2D) -> None:
    """Add a triangulated track, from its last step to its first.

    `coupling` and `information` are the normal matrix's row and diagonal entry for the first inverse depth, summed
    over the later steps. A step's forward translation acts on those steps just as some change of that depth does.
    """
    lens_start, information, first = len(normal) - 1 - LENS_UNKNOWNS, 1e-30, 0
    for place in range(len(coupling)):
        coupling[place] = 0.0
    for step in range(len(motion.known) - 1, -1, -1):
        if not is_seen(track, motion, step):
            continue
        first, start, note = step, STEP_UNKNOWNS * step, notes[step]
        forward, as_depth = start + FORWARD, -(note[INVERSE_DEPTH] ** 2) / (note[GAIN] * note[Z])
        for place in range(start + STEP_UNKNOWNS, len(coupling)):
            normal[place, forward] += as_depth * coupling[place]
        normal[forward, forward] += as_depth * as_depth * information
        coupling[forward] = as_depth * information
        by_x, by_y = _derivatives(track, motion, notes, step)
        information += weight * (by_x[-1] ** 2 + by_y[-1] ** 2)
        for i in range(STEP_COLUMNS + LENS_UNKNOWNS + 1):
            row = start + i if i < STEP_COLUMNS else lens_start + i - STEP_COLUMNS
            along_x, along_y, sums = weight * by_x[i], weight * by_y[i], normal[row]
            coupling[row] += along_x * by_x[-1] + along_y * by_y[-1]
            for j in range(STEP_COLUMNS):
                sums[np.uint64(start + j)] += along_x * by_x[j] + along_y * by_y[j]
            for j in range(STEP_COLUMNS, i + 1):
                sums[np.uint64(lens_start + j - STEP_COLUMNS)] += along_x * by_x[j] + along_y * by_y[j]
    if notes[first, INVERSE_DEPTH] > 0:  # a point that cheirality holds at infinity is not free to move
        for row in range(STEP_UNKNOWNS * first, len(coupling)):
            factor, sums = coupling[row] / information, normal[row]
            for column in range(STEP_UNKNOWNS * first, row + 1 if factor else 0):
                sums[np.uint64(column)] -= factor * coupling[np.uint64(column)]


@subkernel
def _derivatives(track: F64_2D, motion: Motion, notes: F64_2D, step: int) -> tuple[Row, Row]:
    """Return for x and y a step's derivatives by its unknowns and the lens, its error, and that by the first depth."""
    note, translation, rotation = notes[step], motion.translations[step], motion.rotations[step]
    u, v, growth = project(note, translation, note[INVERSE_DEPTH])
    scale, turn = note[SCALE], growth * note[SCALE]
    shift, depth = turn * note[INVERSE_DEPTH], turn * note[GAIN]
    x, y, slope, radial = ray(track, step, motion.lens, notes)
    _, _, _, next_radial = ray(track, step + 1, motion.lens, notes)
    ux, uy = turn * (rotation[0, 0] - u * rotation[2, 0]), turn * (rotation[0, 1] - u * rotation[2, 1])
    vx, vy = turn * (rotation[1, 0] - v * rotation[2, 0]), turn * (rotation[1, 1] - v * rotation[2, 1])
    outwards_u, outwards_v, seen_u, seen_v = ux * x + uy * y, vx * x + vy * y, u * scale, v * scale
    turn_u = -u * note[Y] * turn, (note[Z] + u * note[X]) * turn, -note[Y] * turn
    turn_v = -(note[Z] + v * note[Y]) * turn, v * note[X] * turn, note[X] * turn
    motion_u = -outwards_u, *turn_u, shift, 0.0, -u * shift, seen_u
    motion_v = -outwards_v, *turn_v, 0.0, shift, -v * shift, seen_v
    bend_u, bend_v = outwards_u * radial - seen_u * next_radial, outwards_v * radial - seen_v * next_radial
    lens_u = seen_u - outwards_u, bend_u, 1 - ux * slope, -uy * slope, uy * y
    lens_v = seen_v - outwards_v, bend_v, -vx * slope, 1 - vy * slope, vy * y - seen_v
    rest_u = (u - note[SEEN_X]) * scale, (translation[0] - u * translation[2]) * depth
    rest_v = (v - note[SEEN_Y]) * scale, (translation[1] - v * translation[2]) * depth
    return motion_u + lens_u + rest_u, motion_v + lens_v + rest_v


@kernel
def _move(motion: Motion, normal: F64_2D, damping: float) -> None:
    """Take the damped Gauss-Newton step. It overwrites the normal equations."""
    size, change = len(normal) - 1, normal[-1]
    cholesky.factorize(normal, size, damping, RIDGE, RIDGE)
    cholesky.substitute(normal, size, change)
    for step in range(len(motion.known)):
        start = STEP_UNKNOWNS * step
        turn = -change[start + TURN], -change[start + TURN + 1], -change[start + TURN + 2]
        turn_columns(motion.rotations[step], turn)
        for axis in range(3):
            motion.translations[step, axis] -= change[start + SHIFT + axis]
    for frame in range(len(motion.zooms)):
        motion.zooms[frame] -= change[STEP_UNKNOWNS * frame]
    for entry in range(LENS_UNKNOWNS):
        motion.lens[entry] -= change[size - LENS_UNKNOWNS + entry]
