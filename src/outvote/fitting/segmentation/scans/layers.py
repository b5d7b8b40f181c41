"""Two surfaces that lie close together, or cross at a slight angle, are grown as one thick region."""

import numpy as np

from outvote.fitting.segmentation.scans.growing import Region, spread_out
from outvote.fitting.segmentation.scans.levels import Level
from outvote.fitting.segmentation.scans.merging import members_of
from outvote.fitting.segmentation.scans.shapes import measure, refit

# Cutting the residuals in two leaves a third of their variance if they are noise, and less than this share of layers.
WITHIN_LAYERS = 0.15
# Fewer points than this may fall into layers by chance.
FEWEST_IN_LAYERS = 100
# Points change sides this many times.
ROUNDS = 3
# In layers, at least this share of the points have their nearest neighbour in the other. The halves of a bend have not.
INTERLEAVED = 0.1


def split_layers(level: Level, labels: np.ndarray, regions: list[Region]) -> None:
    """Give the second layer of each region that has two a region and a label of its own."""
    for label, members in enumerate(members_of(labels, len(regions))):
        if len(members) < FEWEST_IN_LAYERS:
            continue
        rows = spread_out(members)
        if not (layers := _two_layers(regions[label].shape, level.points[rows])):
            continue
        here, beside = (_is_second(layers, level.points[each]) for each in (rows, level.graph[rows, -1]))
        if np.mean(here != beside) > INTERLEAVED:
            labels[members[_is_second(layers, level.points[members])]] = len(regions)
            regions[label] = layers[0]
            regions.append(layers[1])


def _two_layers(shape: np.ndarray, points: np.ndarray) -> list[Region]:
    """Return two shapes that fit far better than one, or none.

    About their middle, the heights are plus or minus a linear function. Its square is fitted (as in Vidal's GPCA).
    """
    heights, offsets = measure(shape, points)[0], points - points.mean(axis=0)
    flat = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 1:]
    terms = np.column_stack([flat / (flat.std(axis=0) + 1e-150), np.ones(len(flat))])
    square = np.linalg.lstsq((terms[:, :, None] * terms[:, None]).reshape(-1, 9), heights**2)[0].reshape(3, 3)
    is_second = heights * (terms @ np.linalg.eigh(square)[1][:, -1]) > 0
    for turn in range(ROUNDS):
        if min(np.count_nonzero(is_second), np.count_nonzero(~is_second)) < len(points) / 10:
            return []
        fits = [refit(shape, part, 2) for part in (points[~is_second], points[is_second])]
        if max(sigma for _, sigma in fits) ** 2 > (ROUNDS - turn) * WITHIN_LAYERS * heights.var():
            return []
        is_second = _is_second(layers := [Region(own, sigma, sigma) for own, sigma in fits], points)
    return layers


def _is_second(layers: list[Region], points: np.ndarray) -> np.ndarray:
    first, second = (np.abs(measure(layer.shape, points)[0]) for layer in layers)
    return second < first
