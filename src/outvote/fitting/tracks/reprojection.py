"""The reprojection error of tracks under one rigid motion, seen by a pinhole camera.

A tracker drifts, so each step between two frames starts from where the track was seen, and only its depth carries
over. One depth must thus serve all steps, which implies the epipolar and the trilinear constraints, and it must be in
front of the camera (cheirality).
"""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F64_1D, F64_2D, F64_3D, I64_1D

# The entries of a lens: the log of its focal length, its radial distortion, its principal point, and the log of
# its pixels' aspect ratio. Lengths are in image widths, from the image's centre.
FOCAL, DISTORTION, CENTRE_X, CENTRE_Y, ASPECT = range(5)

# What `triangulate` notes of each step of a track: the ray after the rotation, the ray that was seen next, image
# widths per unit of that ray, and the inverse depth before the step with its derivative by the first one.
X, Y, Z, SEEN_X, SEEN_Y, SCALE, INVERSE_DEPTH, GAIN = range(8)
PER_FOCAL_X, PER_FOCAL_Y = 8, 9  # and of each frame, its inverse focal lengths
NOTES = 10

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
    results = np.full((2, len(rows)), np.nan)
    _reproject(tracks, rows, motion, np.empty((tracks.shape[1], NOTES)), results)
    return results


@kernel
def _reproject(tracks: F64_3D, rows: I64_1D, motion: Motion, notes: F64_2D, results: F64_2D) -> None:
    note_focal_lengths(motion, notes)
    for index in range(len(rows)):
        results[0, index], _ = triangulate(tracks[rows[index]], motion, notes)
        for step in range(len(motion.known) - 1, -1, -1):
            if notes[step, SCALE]:
                results[1, index] = notes[step, INVERSE_DEPTH]


@subkernel
def note_focal_lengths(motion: Motion, notes: F64_2D) -> None:
    """Note each frame's inverse focal lengths, which all tracks share."""
    for frame in range(len(notes)):
        focal = motion.lens[FOCAL] + motion.zooms[frame]
        notes[frame, PER_FOCAL_X] = math.exp(-focal)
        notes[frame, PER_FOCAL_Y] = math.exp(motion.lens[ASPECT] - focal)


@subkernel
def is_seen(track: F64_2D, motion: Motion, step: int) -> bool:
    """Return whether a track is seen at both ends of a step that the motion knows."""
    return motion.known[step] and not math.isnan(track[step, 0] + track[step + 1, 0])


@subkernel
def ray(track: F64_2D, frame: int, lens: F64_1D, notes: F64_2D) -> tuple[float, float, float, float]:
    """Return where a track's ray is at unit depth, how that changes with x, and its squared radius in the image."""
    x, y = track[frame, 0] - lens[CENTRE_X], track[frame, 1] - lens[CENTRE_Y]
    stretch = 1 + lens[DISTORTION] * (x * x + y * y)
    across, down = stretch * notes[frame, PER_FOCAL_X], stretch * notes[frame, PER_FOCAL_Y]
    return x * across, y * down, across, x * x + y * y


@subkernel
def project(note: F64_1D, translation: F64_1D, inverse_depth: float) -> tuple[float, float, float]:
    """Return a point's place at unit depth after a step, and the factor by which its inverse depth grows."""
    growth = 1 / max(note[Z] + inverse_depth * translation[2], LEAST_DEPTH)
    x, y = note[X] + inverse_depth * translation[0], note[Y] + inverse_depth * translation[1]
    return x * growth, y * growth, growth


@subkernel
def triangulate(track: F64_2D, motion: Motion, notes: F64_2D) -> tuple[float, float]:
    """Fill the notes of a track at its best depth. Return its mean squared error, and the degrees of freedom."""
    first, stop, freedoms = len(motion.known), 0, -1.0
    for step in range(len(motion.known)):
        note, rotation = notes[step], motion.rotations[step]
        note[X] = note[Y] = note[SEEN_X] = note[SEEN_Y] = note[SCALE] = 0.0
        note[Z] = 1.0
        if is_seen(track, motion, step):
            x, y, _, _ = ray(track, step, motion.lens, notes)
            for axis in range(3):
                note[X + axis] = rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2]
            note[SEEN_X], note[SEEN_Y], slope, _ = ray(track, step + 1, motion.lens, notes)
            note[SCALE] = 1 / slope
            first, stop, freedoms = min(first, step), step + 1, freedoms + 2
    if not stop:
        return math.nan, 0.0
    notes, translations = notes[first:stop], motion.translations[first:stop]
    inverse_depth = _linear_inverse_depth(notes, translations, _linear_inverse_depth(notes, translations, 0.0))
    squares, change = _follow(notes, translations, inverse_depth)
    refined, _ = _follow(notes, translations, max(inverse_depth + change, 0.0))
    return min(squares, refined) / freedoms, freedoms


@subkernel
def _linear_inverse_depth(notes: F64_2D, translations: F64_2D, guess: float) -> float:
    """Solve for the first inverse depth ρ by iterative linear triangulation (Hartley and Sturm 1997).

    Relative to the first depth, each later one is `offset + slope * ρ`. An error times that is linear in ρ.
    """
    offset, slope, squares, products = 1.0, 0.0, 1e-30, 0.0
    for step in range(len(notes)):
        note, translation = notes[step], translations[step]
        next_offset, next_slope = offset * note[Z], slope * note[Z] + translation[2]
        weight = (note[SCALE] / max(next_offset + next_slope * guess, LEAST_DEPTH)) ** 2
        for axis in range(2):
            constant = offset * note[X + axis] - next_offset * note[SEEN_X + axis]
            factor = slope * note[X + axis] + translation[axis] - next_slope * note[SEEN_X + axis]
            squares, products = squares + weight * factor * factor, products + weight * factor * constant
        offset, slope = next_offset, next_slope
    inverse_depth = max(-products / squares, 0.0)
    return min(inverse_depth, (LEAST_DEPTH - 1) * offset / slope) if slope < 0 else inverse_depth


@subkernel
def _follow(notes: F64_2D, translations: F64_2D, inverse_depth: float) -> tuple[float, float]:
    """Carry an inverse depth through the steps. Return the sum of squared errors, and the Gauss-Newton change of it."""
    gain, squares, slopes, products = 1.0, 0.0, 1e-30, 0.0
    for step in range(len(notes)):
        note, translation = notes[step], translations[step]
        note[INVERSE_DEPTH], note[GAIN] = inverse_depth, gain
        x, y, growth = project(note, translation, inverse_depth)
        error_x, error_y = (x - note[SEEN_X]) * note[SCALE], (y - note[SEEN_Y]) * note[SCALE]
        factor = growth * gain * note[SCALE]
        by_x, by_y = (translation[0] - x * translation[2]) * factor, (translation[1] - y * translation[2]) * factor
        squares += error_x * error_x + error_y * error_y
        slopes, products = slopes + by_x * by_x + by_y * by_y, products + by_x * error_x + by_y * error_y
        inverse_depth, gain = inverse_depth * growth, gain * growth * growth * note[Z]
    return squares, -products / slopes
