"""Histograms of the gradients around each blob: one for its direction, and sixteen for its descriptor.

Gradients are taken on a grid that is scaled and turned with the blob, so every blob has the same weights.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, I64_1D
from outvote.features.patches import PatchSampler, warps_at
from outvote.imaging.gradients import full_turn_share

# Sigmas between the samples of the grid. Blur leaves nothing finer.
SPACING = 0.75
# Blobs at a time, so that their votes stay in the second-level cache.
BATCH = 64
# Bins of the orientation histogram, as Lowe has.
DIRECTIONS = 36
# Samples across its window, which reach to three deviations.
DIRECTION_SIDE = 13
# The deviation of that window, in the blob's sigmas, as Lowe has.
DIRECTION_REACH = 1.5
# A direction with this share of the strongest one's votes makes a further feature.
SECOND_PEAK = 0.8
# Cells across a descriptor, and bins in each: Lowe's 128 entries.
CELLS, BINS = 4, 8
# Sigmas, as Lowe has.
CELL_WIDTH = 3.0
# Samples across. A cell reaches to the middles of its neighbours.
SIDE = round((CELLS + 1) * CELL_WIDTH / SPACING) + 1
# The share of the descriptor's length. A change of light alters large gradients most.
LARGEST_ENTRY = 0.2


def _gaussian(places: np.ndarray, reach: float) -> np.ndarray:
    return np.exp(-0.5 * (places / reach) ** 2)


def _gradient_places(side: int) -> np.ndarray:
    """Gradients lie midway between the samples. In sigmas from the blob."""
    return (np.arange(side - 1) - (side - 2) / 2) * SPACING


def _on_grid(profiles: np.ndarray) -> np.ndarray:
    """Each profile down times each across, as a weight for each sample. The last row and column have no gradient."""
    profiles = np.pad(profiles, [(0, 0), (0, 1)]).astype(np.float32)
    return np.kron(profiles, profiles)


def _cell_weights() -> np.ndarray:
    """The weights of samples in cells. A gradient is shared between the four nearest cells, and counts less far out."""
    places, middles = _gradient_places(SIDE), (np.arange(CELLS)[:, None] - (CELLS - 1) / 2) * CELL_WIDTH
    shares = np.maximum(1 - abs(places - middles) / CELL_WIDTH, 0) * _gaussian(places, CELLS * CELL_WIDTH / 2)
    return np.ascontiguousarray(_on_grid(shares).T)


def _smoothing() -> np.ndarray:
    """The matrix that blurs a histogram of directions by one bin."""
    apart = abs(np.subtract.outer(range(DIRECTIONS), range(DIRECTIONS)))
    return _gaussian(np.minimum(apart, DIRECTIONS - apart), 1.0).astype(np.float32)


DIRECTION_WINDOW = _on_grid(_gaussian(_gradient_places(DIRECTION_SIDE), DIRECTION_REACH)[None])[0]
CELL_WEIGHTS, SMOOTHING = _cell_weights(), _smoothing()


def main_directions(
    images: Sequence[np.ndarray], image_of: np.ndarray, points: np.ndarray, sigmas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the clear directions. Returns the index of each one's blob, in rising order, and its angle."""
    votes = np.zeros((len(points), DIRECTIONS), np.float32)
    for rows, strengths, turns in _gradients(images, image_of, points, sigmas, np.zeros(len(points)), DIRECTION_SIDE):
        _vote_for_directions(strengths, turns, DIRECTION_WINDOW, rows, votes)
    votes = votes @ SMOOTHING
    before, after = np.roll(votes, 1, axis=1), np.roll(votes, -1, axis=1)
    peaks = (votes > before) & (votes >= after) & (votes >= SECOND_PEAK * votes.max(axis=1, keepdims=True))
    blobs, bins = np.nonzero(peaks)
    rise, fall = votes[peaks] - before[peaks], votes[peaks] - after[peaks]
    return blobs, (bins + (rise - fall) / (rise + fall) / 2) * (2 * np.pi / DIRECTIONS)


def describe(
    images: Sequence[np.ndarray], image_of: np.ndarray, points: np.ndarray, sigmas: np.ndarray, angles: np.ndarray
) -> np.ndarray:
    """The RootSIFT descriptor of each blob, as a row of unit length."""
    sums, votes = np.empty((len(points), BINS * CELLS**2), np.float32), np.empty((BATCH * BINS, SIDE**2), np.float32)
    for rows, strengths, turns in _gradients(images, image_of, points, sigmas, angles, SIDE):
        _vote_for_bins(strengths, turns, votes)
        sums[rows] = (votes[: len(rows) * BINS] @ CELL_WEIGHTS).reshape(len(rows), -1)
    np.minimum(sums, LARGEST_ENTRY * np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None], out=sums)
    return np.sqrt(sums / (sums.sum(axis=1, keepdims=True) + 1e-9), out=sums)


def _gradients(
    images: Sequence[np.ndarray],
    image_of: np.ndarray,
    points: np.ndarray,
    sigmas: np.ndarray,
    angles: np.ndarray,
    side: int,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of blobs: their rows, and for each sample the gradient's strength and its direction in full turns."""
    cosines, sines = SPACING * sigmas * np.cos(angles), SPACING * sigmas * np.sin(angles)
    warps = warps_at(points, np.column_stack([cosines, -sines, sines, cosines]).reshape(-1, 2, 2))
    order = np.lexsort((points[:, 1], image_of))  # neighbours share what is in the cache
    strengths, turns = np.zeros((2, BATCH, side**2), np.float32)
    for index in np.unique(image_of):
        sampler, group = PatchSampler.of(images[index], side), order[image_of[order] == index]
        for start in range(0, len(group), BATCH):
            rows = group[start : start + BATCH]
            _to_polar(sampler.sample(warps[rows]), side, strengths, turns)
            yield rows, strengths[: len(rows)], turns[: len(rows)]


@kernel
def _to_polar(patches: F32_2D, side: int, strengths: F32_2D, turns: F32_2D) -> None:
    for blob in range(len(patches)):
        upper, lower = patches[blob], patches[blob, side:]
        for sample in range(len(lower) - 1):
            falling, rising = lower[sample + 1] - upper[sample], upper[sample + 1] - lower[sample]
            across, down = falling + rising, falling - rising
            strengths[blob, sample] = np.sqrt(across * across + down * down)
            turns[blob, sample] = full_turn_share(across, down)


@kernel
def _vote_for_directions(strengths: F32_2D, turns: F32_2D, window: F32_1D, rows: I64_1D, votes: F32_2D) -> None:
    for blob, row in enumerate(rows):
        histogram = votes[row]
        for sample in range(len(window)):
            place, vote = turns[blob, sample] * np.float32(DIRECTIONS), strengths[blob, sample] * window[sample]
            low = np.uint64(min(place, np.float32(DIRECTIONS - 1)))
            share = vote * (place - np.float32(low))
            histogram[low] += vote - share
            histogram[low + np.uint64(1) if low < DIRECTIONS - 1 else np.uint64(0)] += share


@kernel
def _vote_for_bins(strengths: F32_2D, turns: F32_2D, votes: F32_2D) -> None:
    """A row for each blob and bin. A gradient is shared between the two bins nearest to its direction."""
    one, count = np.float32(1), np.float32(BINS)
    for blob in range(len(turns)):
        for bin in range(BINS):
            for sample in range(turns.shape[1]):
                apart = abs(turns[blob, sample] * count - np.float32(bin))
                share = max(one - min(apart, count - apart), np.float32(0))
                votes[blob * BINS + bin, sample] = share * strengths[blob, sample]
