"""The reprojection error of tracks under one rigid motion, seen by a pinhole camera.

A tracker drifts, so each step between two frames starts from where the track was seen, and only its depth carries
over. One depth must thus serve all steps, which implies the epipolar and the trilinear constraints, and it must be in
front of the camera (cheirality).

Tracks are taken a batch at a time, so that the loops over them are vectorized. A batch has a row of notes for each
step, and a last one of sums over the steps. A row is flat, with each note at a fixed offset, since only then does the
compiler know that notes do not overlap.
"""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import BOOL_1D, F64_1D, F64_2D, F64_3D, I64_1D
from outvote.numerics.triples import Vector, dot, row_of

Camera = tuple[float, float, float, float, float]

# The entries of a lens: the log of its focal length, its radial distortion, its principal point, and the log of
# its pixels' aspect ratio. Lengths are in image widths, from the image's centre.
FOCAL, DISTORTION, CENTRE_X, CENTRE_Y, ASPECT = range(5)

BATCH = 64  # tracks
REGISTER = 8  # tracks, to a multiple of which a batch is filled up with unseen ones

# The notes of a step. A track's places before and after it; 1 if it is seen at both, and 1 from its first to its last.
FROM_X, FROM_Y, TO_X, TO_Y, SEEN, ALIVE = range(0, 6 * BATCH, BATCH)
# The ray after the rotation, the ray that was seen next, image widths per unit of that ray, and the inverse depth
# before the step with its derivative by the first one.
X, Y, Z, SEEN_X, SEEN_Y, SCALE, INVERSE_DEPTH, GAIN, NOTES = range(6 * BATCH, 15 * BATCH, BATCH)
# The last row. A track's degrees of freedom, its mean squared error and its first inverse depth;
FREEDOMS, ERROR, FIRST = range(0, 3 * BATCH, BATCH)
# and on the way there, two numbers that are carried from step to step, and three sums.
VALUE, SLOPE, SQUARES, SLOPES, PRODUCTS = range(3 * BATCH, 8 * BATCH, BATCH)

# A point is taken to keep at least this share of its depth, which keeps a bad guess from dividing by zero.
LEAST_DEPTH = 0.1


class Motion(NamedTuple):
    """How a body moves before the camera in each step between frames."""

    rotations: F64_3D
    translations: F64_2D
    zooms: F64_1D  # the log of each frame's focal length over the lens's
    lens: F64_1D
    known: BOOL_1D  # the steps in which enough of the body is seen


def reproject(tracks: np.ndarray, rows: np.ndarray, motion: Motion) -> np.ndarray:
    """Return a row of the mean squared errors of some tracks, and one of their first inverse depths; NaN if unseen."""
    results = np.empty((2, len(rows)))
    _reproject(tracks, rows, motion, np.empty((tracks.shape[1], NOTES)), results)
    return results


@kernel
def _reproject(tracks: F64_3D, rows: I64_1D, motion: Motion, notes: F64_2D, results: F64_2D) -> None:
    sums = notes[-1]
    for first in range(0, len(rows), BATCH):
        batch = rows[first : first + BATCH]
        load_batch(tracks, batch, 0, motion.known, notes)
        triangulate(notes, filled(len(batch)), motion)
        for track in range(len(batch)):
            results[0, first + track] = sums[ERROR + track] if sums[FREEDOMS + track] else math.nan
            results[1, first + track] = sums[FIRST + track] if sums[FREEDOMS + track] else math.nan


@subkernel
def filled(count: int) -> int:
    """Return the size of the batch that takes the first of so many tracks."""
    return min(-(-count // REGISTER) * REGISTER, BATCH)


@stage
def load_batch(tracks: F64_3D, rows: I64_1D, first_frame: int, known: BOOL_1D, notes: F64_2D) -> None:
    """Note the places of some tracks, in the steps from `first_frame` on."""
    for track in range(filled(len(rows))):
        places, first, stop, seen_steps = tracks[rows[min(track, len(rows) - 1)], first_frame:], len(known), 0, 0
        for step in range(len(known)):
            note, seen = notes[step], track < len(rows) and known[step]
            seen &= not math.isnan(places[step, 0] + places[step + 1, 0])
            note[FROM_X + track], note[FROM_Y + track] = (places[step, 0], places[step, 1]) if seen else (0.0, 0.0)
            note[TO_X + track], note[TO_Y + track] = (places[step + 1, 0], places[step + 1, 1]) if seen else (0.0, 0.0)
            note[SEEN + track] = seen
            if seen:
                first, stop, seen_steps = min(first, step), step + 1, seen_steps + 1
        for step in range(len(known)):
            notes[step, ALIVE + track] = first <= step < stop
        notes[-1, FREEDOMS + track] = max(2 * seen_steps - 1, 0)


@subkernel
def camera_at(motion: Motion, frame: int) -> Camera:
    """Return a frame's principal point, its distortion and its inverse focal lengths."""
    lens, focal = motion.lens, motion.lens[FOCAL] + motion.zooms[frame]
    return lens[CENTRE_X], lens[CENTRE_Y], lens[DISTORTION], math.exp(-focal), math.exp(lens[ASPECT] - focal)


@subkernel
def ray(x: float, y: float, camera: Camera) -> tuple[float, float, float, float]:
    """Return where a place's ray is at unit depth, how that changes with x, and its squared radius in the image."""
    centre_x, centre_y, distortion, per_focal_x, per_focal_y = camera
    x, y = x - centre_x, y - centre_y
    stretch = 1 + distortion * (x * x + y * y)
    return x * stretch * per_focal_x, y * stretch * per_focal_y, stretch * per_focal_x, x * x + y * y


@subkernel
def at_least(value: float, least: float) -> float:
    """`max` keeps a loop from being vectorized."""
    return value if value > least else least


@subkernel
def project(note: F64_1D, track: int, translation: Vector, inverse_depth: float) -> tuple[float, float, float]:
    """Return a point's place at unit depth after a step, and the factor by which its inverse depth grows."""
    growth = 1 / at_least(note[Z + track] + inverse_depth * translation[2] * note[ALIVE + track], LEAST_DEPTH)
    x, y = note[X + track] + inverse_depth * translation[0], note[Y + track] + inverse_depth * translation[1]
    return x * growth, y * growth, growth


@stage
def triangulate(notes: F64_2D, count: int, motion: Motion) -> None:
    """Fill the notes of a batch, with each track at its best depth."""
    sums, after = notes[-1], camera_at(motion, 0)
    for step in range(len(motion.known)):
        before, after = after, camera_at(motion, step + 1)
        _note_rays(notes[step], count, motion.rotations[step], before, after)
    for track in range(count):
        sums[FIRST + track] = 0.0
    for _ in range(2):
        _solve_linearly(notes, count, motion.translations)
    _follow(notes, count, motion.translations)
    for track in range(count):
        sums[FIRST + track] = at_least(sums[FIRST + track] - sums[PRODUCTS + track] / sums[SLOPES + track], 0.0)
        sums[ERROR + track] = sums[SQUARES + track]
    _follow(notes, count, motion.translations)
    for track in range(count):
        linear, refined = sums[ERROR + track], sums[SQUARES + track]
        sums[ERROR + track] = (refined if refined < linear else linear) / at_least(sums[FREEDOMS + track], 1.0)


@subkernel
def _note_rays(note: F64_1D, count: int, rotation: F64_2D, before: Camera, after: Camera) -> None:
    """A step in which a track is not seen has no error, and no rotation changes its depth."""
    right, down, ahead = row_of(rotation, 0), row_of(rotation, 1), row_of(rotation, 2)
    for track in range(count):
        seen, (x, y, _, _) = note[SEEN + track], ray(note[FROM_X + track], note[FROM_Y + track], before)
        next_x, next_y, slope, _ = ray(note[TO_X + track], note[TO_Y + track], after)
        note[X + track], note[Y + track] = dot(right, (x, y, 1.0)), dot(down, (x, y, 1.0))
        note[Z + track] = seen * dot(ahead, (x, y, 1.0)) + (1 - seen)
        note[SEEN_X + track], note[SEEN_Y + track], note[SCALE + track] = next_x, next_y, seen / slope


@subkernel
def _solve_linearly(notes: F64_2D, count: int, translations: F64_2D) -> None:
    """Improve the first inverse depths ρ by iterative linear triangulation (Hartley and Sturm 1997).

    Relative to the first depth, each later one is `offset + slope * ρ`. An error times that is linear in ρ.
    """
    sums = notes[-1]
    for track in range(count):
        sums[VALUE + track], sums[SLOPE + track], sums[SLOPES + track], sums[PRODUCTS + track] = 1.0, 0.0, 1e-30, 0.0
    for step in range(len(translations)):
        note, (shift_x, shift_y, shift_z) = notes[step], row_of(translations, step)
        for track in range(count):
            offset, slope, z = sums[VALUE + track], sums[SLOPE + track], note[Z + track]
            x, y, seen_x, seen_y = note[X + track], note[Y + track], note[SEEN_X + track], note[SEEN_Y + track]
            next_offset, next_slope = offset * z, slope * z + shift_z * note[ALIVE + track]
            weight = (note[SCALE + track] / at_least(next_offset + next_slope * sums[FIRST + track], LEAST_DEPTH)) ** 2
            error_x, error_y = offset * x - next_offset * seen_x, offset * y - next_offset * seen_y
            by_x, by_y = slope * x + shift_x - next_slope * seen_x, slope * y + shift_y - next_slope * seen_y
            sums[SLOPES + track] += weight * (by_x * by_x + by_y * by_y)
            sums[PRODUCTS + track] += weight * (by_x * error_x + by_y * error_y)
            sums[VALUE + track], sums[SLOPE + track] = next_offset, next_slope
    for track in range(count):
        best, slope = at_least(-sums[PRODUCTS + track] / sums[SLOPES + track], 0.0), sums[SLOPE + track]
        nearest = (LEAST_DEPTH - 1) * sums[VALUE + track] / slope
        sums[FIRST + track] = nearest if (slope < 0) & (nearest < best) else best


@subkernel
def _follow(notes: F64_2D, count: int, translations: F64_2D) -> None:
    """Carry the first inverse depths through the steps. Sum the squared errors, and what a Gauss-Newton step needs."""
    sums = notes[-1]
    for track in range(count):
        sums[VALUE + track], sums[SLOPE + track] = sums[FIRST + track], 1.0
        sums[SQUARES + track], sums[SLOPES + track], sums[PRODUCTS + track] = 0.0, 1e-30, 0.0
    for step in range(len(translations)):
        note, translation = notes[step], row_of(translations, step)
        for track in range(count):
            inverse_depth, gain, scale = sums[VALUE + track], sums[SLOPE + track], note[SCALE + track]
            x, y, growth = project(note, track, translation, inverse_depth)
            error_x, error_y = (x - note[SEEN_X + track]) * scale, (y - note[SEEN_Y + track]) * scale
            factor, z = growth * gain * scale, note[Z + track]
            by_x, by_y = (translation[0] - x * translation[2]) * factor, (translation[1] - y * translation[2]) * factor
            note[INVERSE_DEPTH + track], note[GAIN + track] = inverse_depth, gain
            sums[SQUARES + track] += error_x * error_x + error_y * error_y
            sums[SLOPES + track] += by_x * by_x + by_y * by_y
            sums[PRODUCTS + track] += by_x * error_x + by_y * error_y
            sums[VALUE + track], sums[SLOPE + track] = inverse_depth * growth, gain * growth * growth * z
