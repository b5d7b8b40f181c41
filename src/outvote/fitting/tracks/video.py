"""Tracks in the frames that are compared, and the fitting of a rigid motion to some of them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from outvote.fitting.tracks.adjustment import NOISE_FLOOR, Adjustment
from outvote.fitting.tracks.normal_equations import LENS_UNKNOWNS
from outvote.fitting.tracks.reprojection import Motion, reproject
from outvote.geometry.turning import turn_each

LEAST_TRACKS = 8  # of a motion; fewer fit some motion whatever they do
LEAST_IN_STEP = 6  # tracks; five determine a step, so with fewer its motion is unknown
MOST_IN_STEP = 64  # tracks that a fit takes; more hardly improve six unknowns
STEPS_IN_TRACK = 4.5  # of a typical track; shorter steps drown in its noise, and longer ones miss its ends
FREEDOMS_OF_STEP = 6  # a rotation and a translation
LEAST_CHANGE = 0.2  # share of a body's tracks; with less, the zoom is not tested on it again
ZOOM_GAIN = 1.5  # times less squared error, from which on a lens is taken to zoom


class Video:
    """Tracks of shape (tracks, frames, 2), in image widths from the image's centre and in random order.

    Attributes:
        seen: For each track, a mask of the steps at both of whose ends it is seen.
        zooms: Whether the focal length may change. Where it does not, a zoom would pass for a car that moves away.
    """

    def __init__(self, tracks: np.ndarray) -> None:
        last, length = tracks.shape[1] - 1, np.median(np.isfinite(tracks[..., 0]).sum(axis=1))
        stride = max(round((length - 1) / STEPS_IN_TRACK), 1)
        frames = np.linspace(0, last, max(round(last / stride), 1) + 1).round().astype(int)
        self.tracks = np.ascontiguousarray(tracks[:, frames], float)
        self.seen = np.isfinite(np.diff(self.tracks[..., 0]))
        self.zooms, self._tested_tracks = False, 0

    def decide_zoom(self, members: np.ndarray, motion: Motion) -> bool:
        """Let the lens zoom from now on, if that explains one body much better than its `motion` does. Say if so."""
        if abs(len(members) - self._tested_tracks) < LEAST_CHANGE * len(members):
            return False
        rows, self.zooms, self._tested_tracks = self.sample(members), True, len(members)
        gains = self.log_errors(motion, rows) - self.log_errors(self.fit(rows, [motion], thorough=True), rows)
        self.zooms = bool(np.nansum(gains) > math.log(ZOOM_GAIN) * np.isfinite(gains).sum())
        return self.zooms

    def sample(self, rows: np.ndarray, share: float = 1.0) -> np.ndarray:
        """Return the first of these tracks in each step, up to a share of what a fit takes."""
        seen = self.seen[rows]
        return rows[(seen & (seen.cumsum(axis=0) <= share * MOST_IN_STEP)).any(axis=1)]

    def log_errors(self, motion: Motion, rows: np.ndarray) -> np.ndarray:
        """Return the log of each track's mean squared error, or NaN if it is in no step that the motion knows."""
        return np.log(reproject(self.tracks, rows, motion)[0] + NOISE_FLOOR**2)

    def optimism(self, motion: Motion, rows: np.ndarray) -> float:
        """Return by how much a motion lowers the log errors of its own tracks, by absorbing some of their noise."""
        equations = max(2 * int(np.sum(self.seen[rows] & motion.known)) - len(rows), 1)
        return -math.log(max(1 - FREEDOMS_OF_STEP * int(motion.known.sum()) / equations, 1 / 4))

    def fit(self, rows: np.ndarray, starts: Sequence[Motion] = (), thorough: bool = False) -> Motion:
        """Adjust each of the `starts` and return the best. A `thorough` fit also starts afresh, in several ways."""
        known, tracks = self.seen[rows].sum(axis=0) >= LEAST_IN_STEP, self.tracks[rows]
        guesses = [_extended(start, known) for start in starts if start.known.any()]
        if thorough or not any((start.known >= known).all() for start in starts) or not guesses:
            guesses += _from_similarities(tracks, known, self.zooms)
        adjustment = Adjustment(self.tracks, rows, known, self.zooms)
        found = [adjustment.run(guess) for guess in guesses]
        if thorough and known.any():
            found.append(adjustment.run(_necker_reversal(tracks, min(found, key=_cost)[1])))
        return min(found, key=_cost)[1]


def _cost(found: tuple[float, Motion]) -> float:
    return found[0]


def _extended(motion: Motion, known: np.ndarray) -> Motion:
    """Return a motion for the `known` steps, each of which repeats the nearest step that `motion` knows."""
    if motion.known.all():
        return motion._replace(known=known)
    steps = np.flatnonzero(motion.known)
    nearest = steps[np.abs(np.arange(len(known))[:, None] - steps).argmin(axis=1)]
    frames = np.union1d(steps, steps + 1)
    zooms = np.interp(np.arange(len(known) + 1), frames, motion.zooms[frames])
    return Motion(motion.rotations[nearest], motion.translations[nearest], zooms, motion.lens, known)


def _centroids(places: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.where(seen, places, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)


def _from_similarities(tracks: np.ndarray, known: np.ndarray, zooms: bool) -> Iterator[Motion]:
    """Yield motions of a plane that faces the camera at unit depth, from the similarity that fits each step.

    A shift of the image may be a translation, a rotation, or a larger rotation against a translation. Its growth
    may be an approach, or a zoom.
    """
    places = tracks.view(complex)[..., 0]
    seen = np.isfinite(np.diff(places)) & known
    start, end = _centroids(places[:, :-1], seen), _centroids(places[:, 1:], seen)
    before, after = np.where(seen, places[:, :-1] - start, 0), np.where(seen, places[:, 1:] - end, 0)
    factors = (np.sum(before.conj() * after, axis=0) + 1e-12) / (np.sum(np.abs(before) ** 2, axis=0) + 1e-12)
    shifts = (end - factors * start) / np.abs(factors)
    upright = np.tile(np.eye(3), (len(known), 1, 1))
    for share in 1, 0, -1:
        turns = np.column_stack([(share - 1) * shifts.imag, (1 - share) * shifts.real, np.angle(factors)])
        translations = np.column_stack([share * shifts.real, share * shifts.imag, 1 / np.abs(factors) - 1])
        turn_each(rotations := upright.copy(), turns)
        yield (motion := Motion(rotations, translations, np.zeros(len(known) + 1), np.zeros(LENS_UNKNOWNS), known))
        if zooms:
            growths = np.append(0, np.log(np.abs(factors)).cumsum())
            yield motion._replace(translations=translations * (1, 1, 0), zooms=growths - growths.mean())


def _necker_reversal(tracks: np.ndarray, motion: Motion) -> Motion:
    """Return the motion that turns the other way. With near and far exchanged, a small body looks about the same."""
    inverse_depth = np.nanmedian(reproject(tracks, np.arange(len(tracks)), motion)[1])
    centres = _centroids(tracks[:, 1:], np.isfinite(tracks[:, 1:])) / math.exp(motion.lens[0])
    rays = np.column_stack([centres, np.ones(len(centres))])
    sideways = motion.translations - rays * motion.translations[:, 2:]
    turns = np.nan_to_num(np.cross(rays, 2 * inverse_depth * sideways) / np.sum(rays * rays, axis=1, keepdims=True))
    turn_each(rotations := motion.rotations.copy(), turns)
    return motion._replace(rotations=rotations, translations=motion.translations - 2 * sideways)
