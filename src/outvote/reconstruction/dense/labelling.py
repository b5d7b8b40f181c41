"""Which photo textures each face: a Markov random field with the Potts model (Lempitsky and Ivanov 2007)."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D, I32_2D

CANDIDATES = 6  # views kept for each face
SEAM_COST = 0.5  # for each edge, against the logarithm of a face's pixels: a seam is worth 40% of them
SWEEPS = 8  # of iterated conditional modes, by when few labels still change
UNSEEN_RINGS = 4  # of faces that no view sees, as in a crevice, which take the photo of their neighbours


class Candidates(NamedTuple):
    """Each face's best views so far, in no order."""

    views: I32_2D  # -1 for none
    qualities: F32_2D

    @classmethod
    def empty(cls, faces: int) -> "Candidates":
        return cls(np.full((faces, CANDIDATES), -1, np.int32), np.full((faces, CANDIDATES), -np.inf, np.float32))


@kernel
def offer(candidates: Candidates, view: int, faces: I32_1D, qualities: F32_1D) -> None:
    """Let a view replace the worst candidate of each face that it sees better."""
    for row, face in enumerate(faces):
        held, worst = candidates.qualities[face], 0
        for place in range(CANDIDATES):
            worst = place if held[place] < held[worst] else worst
        if qualities[row] > held[worst]:
            candidates.views[face, worst], held[worst] = view, qualities[row]


def choose_views(candidates: Candidates, adjacent: np.ndarray) -> np.ndarray:
    """Return the view of each face, or -1 if there is none."""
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
