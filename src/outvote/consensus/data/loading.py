"""The caller's rows become a set of points that is normalized, shuffled, ranked and free of repeats."""

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D, Given
from outvote.consensus.data.framing import choose_frame, normalize, residual_unit
from outvote.consensus.data.grid import find_grid
from outvote.consensus.data.intake import Rows, transpose
from outvote.consensus.data.ranking import rank
from outvote.consensus.data.repeats import drop_repeats
from outvote.consensus.data.subsets import copy, gather, pair_wrongly
from outvote.consensus.randomness import random_below, reserve_random, scramble
from outvote.consensus.state import PointSet, Workspace

# Beyond this many frame units, errors in float32 mean nothing.
FARTHEST = 1e6
# The point of lowest quality still has this prior weight; the mean is one.
LEAST_PRIOR_WEIGHT = 0.05


@stage
def load(space: Workspace, quality: Given[F64_1D], first: Rows, second: Rows, third: Rows) -> None:
    """Fill the source and the data from three arrays side by side. What the caller did not give is empty."""
    source, data = space.source, space.data
    source.family = data.family = space.family
    data.random_state = scramble(np.uint64(space.request.seed))
    transpose(source, first, second, third, 0, len(first))
    count = _shuffle_finite(data, source)
    space.progress.is_lopsided = False
    if not space.request.is_framed:
        choose_frame(space, count)
    space.unit = residual_unit(space.scale, space.family.units)
    normalize(space)
    count = _drop_far(data.origins, source, count)
    find_grid(data.grid, source, data.origins, count)
    if not space.request.is_named:
        count = drop_repeats(data.origins, source, count)
    copy(space.quality, quality, len(quality))
    space.has_quality = len(quality) > 0
    gather_data(space, count)


@stage
def gather_data(space: Workspace, count: int) -> None:
    """Make the data those columns of the source that its first `count` origins list."""
    gather(space.data, space.source, count)
    pair_wrongly(space.data)
    if space.has_quality:
        _follow_quality(space.data, space.quality)


@subkernel
def _follow_quality(data: PointSet, quality: np.ndarray) -> None:
    """Rank the points, and weigh the better ones more: repeated structure yields consistent but poor matches."""
    count, merits, origins, differs = data.count, data.scratch.values, data.origins, False
    for column in range(count):
        merits[column] = quality[np.uint64(origins[column])]
    for column in range(count):
        differs |= merits[column] != merits[0]
    rank(merits, count, data.ranking, data.scratch)
    data.is_ranked, step = differs, 1 / count
    for place in range(count if differs else 0):
        point, standing = np.uint64(data.ranking[place]), 1 - (place + 0.5) * step
        weight = LEAST_PRIOR_WEIGHT + 3 * (1 - LEAST_PRIOR_WEIGHT) * standing * standing
        data.prior_weights32[point] = data.prior_weights[point] = weight


@subkernel
def write_magnitudes(points: PointSet, sums: np.ndarray) -> None:
    """Write each point's sum of absolute coordinates."""
    count = points.count
    sums[:count] = 0.0
    for values in points.coordinates:
        for column in range(count):
            sums[column] += abs(values[column])


@subkernel
def _shuffle_finite(data: PointSet, source: PointSet) -> int:
    """List the finite columns of `source` as the origins of `data`, by a Fisher-Yates shuffle."""
    sizes, order, first, count = data.scratch.values, data.origins, reserve_random(data, source.count), 0
    write_magnitudes(source, sizes)
    for column in range(source.count):
        if sizes[column] < np.inf:
            other = random_below(first, count, count + 1)
            order[np.uint64(count)] = order[other]
            order[other] = column
            count += 1
    return count


@subkernel
def _drop_far(order: np.ndarray, source: PointSet, count: int) -> int:
    """Remove from `order` the columns of `source` that lie absurdly far outside the frame."""
    sizes, far = source.scratch.values, 0
    write_magnitudes(source, sizes)
    for column in range(source.count):
        far += not sizes[column] < FARTHEST
    if far == source.count - count:
        return count
    kept = 0
    for index in range(count):
        order[kept] = point = order[index]
        kept += sizes[point] < FARTHEST
    return kept
