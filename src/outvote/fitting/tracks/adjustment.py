"""Bundle adjustment of one rigid motion and the lens, by Levenberg-Marquardt."""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, F64_3D
from outvote.fitting.tracks.normal_equations import (
    DOWN,
    GROUP,
    LENS_UNKNOWNS,
    SHIFT,
    STEP_UNKNOWNS,
    TURN,
    Equations,
    add_batch,
)
from outvote.fitting.tracks.reprojection import BATCH, ERROR, FREEDOMS, NOTES, Motion, filled, load_batch, triangulate
from outvote.geometry.turning import turn_columns
from outvote.numerics import cholesky
from outvote.numerics.levenberg_marquardt import (
    AFTER_FAILURE,
    AFTER_SUCCESS,
    FIRST_DAMPING,
    LEAST_DAMPING,
    MOST_DAMPING,
)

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


class Adjustment:
    """The least squares of some tracks in their `known` steps, which may be started several times."""

    def __init__(self, tracks: np.ndarray, rows: np.ndarray, known: np.ndarray, zooms: bool) -> None:
        # A short-lived group is in few of the steps, and a solve takes time as their cube.
        steps = known.nonzero()[0].tolist()
        self.first, self.stop = (steps[0], steps[-1] + 1) if steps else (0, 0)
        self.count, self.zoom_spread = len(rows), FREE_ZOOM if zooms else FIXED_ZOOM
        self.notes = np.empty((-(-len(rows) // BATCH), self.stop - self.first + 1, NOTES))
        for batch, notes in enumerate(self.notes):
            load_batch(tracks, rows[batch * BATCH :][:BATCH], self.first, known[self.first : self.stop], notes)
        size = STEP_UNKNOWNS * (self.stop - self.first) + 1 + LENS_UNKNOWNS + 1
        (normal, self.factor), (weights, products, information) = (
            np.empty((2, size, size + GROUP)),
            np.empty((3, BATCH + size)),
        )
        jacobian, coupling = np.zeros(2 * DOWN + GROUP * BATCH), np.empty((size + GROUP) * BATCH)
        self.equations = Equations(normal, weights, jacobian, products, coupling, information)

    def run(self, start: Motion) -> tuple[float, Motion]:
        """Return the cost of the motion near `start` that best explains the tracks, and that motion."""
        if not self.stop:
            return math.inf, start
        best, trial = (Motion._make(map(np.ndarray.copy, start)) for _ in range(2))
        arguments = self.first, self.notes, self.count, self.zoom_spread, self.equations, self.factor
        return _minimize(best, trial, *arguments), best


@kernel
def _minimize(
    best: Motion,
    trial: Motion,
    first: int,
    notes: F64_3D,
    count: int,
    zoom_spread: float,
    equations: Equations,
    factor: F64_2D,
) -> float:
    """Improve the steps of `best` from `first` on, and return its cost. `trial` starts as its copy.

    This is `levenberg_marquardt.minimize` in a kernel, since a step takes less time than its calls from Python would.
    """
    best, trial = _part(best, first, notes.shape[1]), _part(trial, first, notes.shape[1])
    cost, damping, gain = _cost(notes, count, best, zoom_spread), FIRST_DAMPING, math.inf
    for _ in range(MOST_ITERATIONS):
        if gain > 0:  # the notes are still those of the motion that was just taken
            _linearize(notes, count, best, zoom_spread, equations)
        else:
            _copy(best, trial)
        _move(trial, equations.normal, factor, damping)
        gain = cost - _cost(notes, count, trial, zoom_spread)
        if gain > 0:
            _copy(trial, best)
            cost, damping = cost - gain, max(damping / AFTER_SUCCESS, LEAST_DAMPING)
        else:
            damping *= AFTER_FAILURE
        if abs(gain) <= LEAST_GAIN * cost or damping > MOST_DAMPING:
            break
    return cost


@subkernel
def _part(motion: Motion, first: int, frames: int) -> Motion:
    rotations, translations, zooms, lens, known = motion
    stop = first + frames - 1
    return Motion(rotations[first:stop], translations[first:stop], zooms[first : stop + 1], lens, known[first:stop])


@subkernel
def _copy(source: Motion, target: Motion) -> None:
    _copy_numbers(source.rotations, target.rotations)
    _copy_numbers(source.translations, target.translations)
    _copy_numbers(source.zooms, target.zooms)
    _copy_numbers(source.lens, target.lens)


@subkernel
def _copy_numbers(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@subkernel
def _losses(notes: F64_3D, count: int) -> tuple[float, float]:
    """Sum the fourth roots of the tracks' errors, which is robust without a threshold, and their degrees of freedom."""
    total, freedoms = 0.0, 1e-30
    for batch in range(len(notes)):
        sums = notes[batch, -1]
        for track in range(filled(count - batch * BATCH)):
            total += sums[FREEDOMS + track] * math.sqrt(math.sqrt(sums[ERROR + track] + NOISE_FLOOR**2))
            freedoms += sums[FREEDOMS + track]
    return total, freedoms


@subkernel
def _cost(notes: F64_3D, count: int, motion: Motion, zoom_spread: float) -> float:
    """Triangulate the tracks, and return their losses with the prior applied."""
    for batch in range(len(notes)):
        triangulate(notes[batch], filled(count - batch * BATCH), motion)
    (total, freedoms), penalty = _losses(notes, count), 0.0
    for entry in range(LENS_UNKNOWNS):
        penalty += (motion.lens[entry] / LENS_SPREADS[entry]) ** 2
    for zoom in motion.zooms:
        penalty += (zoom / zoom_spread) ** 2
    return total * (1 + penalty / (4 * freedoms))


@subkernel
def _linearize(notes: F64_3D, count: int, motion: Motion, zoom_spread: float, equations: Equations) -> None:
    """Sum the normal equations of triangulated tracks. The weights are those of IRLS."""
    normal, weights = equations.normal, equations.weights
    for index in range(normal.size):
        normal.flat[index] = 0.0
    for batch in range(len(notes)):
        sums, size = notes[batch, -1], filled(count - batch * BATCH)
        for track in range(size):
            root = math.sqrt(math.sqrt(sums[ERROR + track] + NOISE_FLOOR**2))
            weights[track] = 1 / (root * math.sqrt(root))
        add_batch(notes[batch], size, motion, equations)
    total, freedoms = _losses(notes, count)
    for entry in range(LENS_UNKNOWNS):
        place = len(normal) - 1 - LENS_UNKNOWNS + entry
        _add_prior(normal, place, motion.lens[entry], total / freedoms / LENS_SPREADS[entry] ** 2)
    for frame in range(len(motion.zooms)):
        _add_prior(normal, STEP_UNKNOWNS * frame, motion.zooms[frame], total / freedoms / zoom_spread**2)


@subkernel
def _add_prior(normal: F64_2D, place: int, value: float, weight: float) -> None:
    normal[place, place] += weight
    normal[-1, place] += weight * value


@subkernel
def _move(motion: Motion, normal: F64_2D, factor: F64_2D, damping: float) -> None:
    """Take the damped Gauss-Newton step."""
    _copy_numbers(normal, factor)
    size, change = len(factor) - 1, factor[-1]
    cholesky.factorize(factor, size, damping, RIDGE, RIDGE)
    cholesky.substitute(factor, size, change)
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
