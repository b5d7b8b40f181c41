"""Whether the photos show a plain region's faint texture alike, at given depths: a test too weak for single pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outvote.imaging.pyramids import reduce
from outvote.imaging.sampling import sample
from outvote.imaging.smoothing import blur
from outvote.reconstruction.dense.depth_maps import DepthMap
from outvote.reconstruction.result import View

# The difference of these Gaussians, in pixels of a halved image, holds little of its noise and none of its shading.
BAND = 1.3, 2.6
COHERENCE = 20  # pixels of that difference that make one independent sample
FAINTEST = 0.07  # gray levels of it. Rounding, and the tail of an edge, are weaker.
LEAST_CORRELATION = 0.2  # however many samples there are; vignetting and JPEG's blocks can give less
SIGNIFICANCE = 3.0  # standard errors, which noise exceeds once in 700 times
FARTHER = 2, 1000  # times the depth: where the texture of what shows through an opening, or of clouds, matches better
MOST_PIXELS = 600  # of a region that are tested or fitted; more add only time


class Witnesses(NamedTuple):
    """What a view's planes are tested against."""

    view: View
    texture: np.ndarray  # see `faint_texture`
    partners: Sequence[tuple[View, np.ndarray]]  # the same two of each
    neighbours: Sequence[DepthMap]


def faint_texture(gray: np.ndarray) -> np.ndarray:
    """Return a difference of Gaussians of the halved image."""
    half = reduce(gray.astype(np.float32), 2)
    return blur(half, BAND[0]) - blur(half, BAND[1])


def some_pixels(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows and columns of an even sample of a mask."""
    places = np.flatnonzero(mask)
    return np.unravel_index(places[:: len(places) // MOST_PIXELS + 1], mask.shape)


def correlates(
    witnesses: Witnesses, box: tuple[slice, slice], mask: np.ndarray, depths: np.ndarray, better_than_far: bool = False
) -> bool:
    """Tell whether the partners show the same faint texture as a mask does, given its depths in a halved map's box."""
    y, x = rows = some_pixels(mask)
    pixels, ours = 2 * np.column_stack([x + box[1].start, y + box[0].start]) + 0.5, witnesses.texture[box][rows]

    def correlation(factor: float) -> tuple[float, int]:
        points = witnesses.view.to_world(pixels, factor * depths[rows])
        theirs = np.array([sample(each, *(view.project(points).T - 0.5) / 2) for view, each in witnesses.partners])
        seen = np.isfinite(theirs)
        if not seen.any():
            return 0.0, 1
        first, second = np.broadcast_to(ours, theirs.shape)[seen], theirs[seen]
        covariance = np.mean((first - first.mean()) * (second - second.mean()))
        return float(covariance / (first.std() * second.std() + FAINTEST**2)), len(first)

    found, count = correlation(1)
    samples = count * min(mask.sum() / len(ours) / COHERENCE, 1)
    rivals = [correlation(factor)[0] for factor in FARTHER if better_than_far]
    return found > max(LEAST_CORRELATION, SIGNIFICANCE / math.sqrt(samples)) + max([0, *rivals])
