"""Which photo textures each face: a Markov random field with the Potts model (Lempitsky and Ivanov 2007)."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, F64_1D, F64_2D, I32_1D, I32_2D, U8_2D, U8_3D
from outvote.numerics.triples import row_of, set_row

CANDIDATES = 6  # views kept for each face
SEAM_COST = 0.5  # for each edge, against the logarithm of a face's pixels: a seam is worth 40% of them
OUTLIER = 0.15  # a relative difference of 10% in each channel, which shows something else: a passer-by, or an outline
DARK = 30  # gray levels added to a sum of two colours, so that the noise of dark ones is no difference
SWEEPS = 8  # of iterated conditional modes, by when few labels still change
UNSEEN_RINGS = 4  # of faces that no view sees, as in a crevice, which take the photo of their neighbours


class Candidates(NamedTuple):
    """Each face's best views so far, in no order."""

    views: I32_2D  # -1 for none
    qualities: F32_2D
    colors: U8_3D  # that each view gives the face

    @classmethod
    def empty(cls, faces: int) -> "Candidates":
        shape = faces, CANDIDATES
        return cls(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32), np.zeros((*shape, 3), np.uint8))


@kernel
def offer(candidates: Candidates, view: int, faces: I32_1D, qualities: F32_1D, colors: U8_2D) -> None:
    """Let a view replace the worst candidate of each face that it sees better."""
    for row, face in enumerate(faces):
        held, worst = candidates.qualities[face], 0
        for place in range(CANDIDATES):
            worst = place if held[place] < held[worst] else worst
        if qualities[row] > held[worst]:
            candidates.views[face, worst], held[worst] = view, qualities[row]
            set_row(candidates.colors[face], worst, row_of(colors, row))


@kernel
def _check_photo_consistency(candidates: Candidates, gains: F64_2D, distances: F64_1D) -> None:
    """Lower the quality of views whose colour is farther from the others' than the medoid's is."""
    for face, views in enumerate(candidates.views):
        colors, least, count = candidates.colors[face], np.inf, 0
        for place, view in enumerate(views):
            distances[place] = 0
            for other, other_view in enumerate(views):
                for channel in range(3 if min(view, other_view) >= 0 else 0):
                    ours, theirs = (
                        gains[view, channel] * colors[place, channel],
                        gains[other_view, channel] * colors[other, channel],
                    )
                    distances[place] += abs(ours - theirs) / (ours + theirs + DARK)
            if view >= 0:
                least, count = min(least, distances[place]), count + 1
        for place in range(CANDIDATES):
            excess = (distances[place] - least) / max(count - 2, 1)
            candidates.qualities[face, place] -= min(excess / OUTLIER, 2) ** 2 if views[place] >= 0 else 0


def choose_views(candidates: Candidates, gains: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
    """Return the view of each face, or -1 if there is none. `gains` has a row for each view."""
    _check_photo_consistency(candidates, gains, np.empty(CANDIDATES))
    labels = np.take_along_axis(candidates.views, candidates.qualities.argmax(axis=1)[:, None], 1)[:, 0]
    _iterate_conditional_modes(candidates, adjacent, labels)
    for _ in range(UNSEEN_RINGS):
        unseen = np.flatnonzero(labels < 0)
        labels[unseen] = np.where(adjacent[unseen] < 0, -1, labels[adjacent[unseen]]).max(axis=1)
    return labels


@kernel
def _iterate_conditional_modes(candidates: Candidates, adjacent: I32_2D, labels: I32_1D) -> None:
    for _ in range(SWEEPS):
        for face in range(len(labels)):
            best = -np.inf
            for place in range(CANDIDATES):
                view, worth = candidates.views[face, place], np.float64(candidates.qualities[face, place])
                for other in adjacent[face]:
                    worth += SEAM_COST * (other >= 0 and labels[other] == view)
                if worth > best:
                    best, labels[face] = worth, view
