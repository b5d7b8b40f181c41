"""Points are ordered by merit with a radix sort."""

import numpy as np

from outvote._jit import float_bits, stage
from outvote._jit.signatures import F64_1D, I32_1D
from outvote.consensus.state import Scratch

# A digit has this many bits, so that its buckets stay in the fastest cache.
DIGIT_BITS = 8
# This many digits are sorted, so merits that agree to about four decimal places may tie.
DIGITS = 3


@stage
def rank(merits: F64_1D, count: int, ranking: I32_1D, scratch: Scratch) -> None:
    """Fill `ranking` with the indices of the first `count` merits, highest first and NaN last.

    Only the leading bits in which the merits differ are sorted. Ties keep their order.
    """
    keys, spare, starts = scratch.sort_keys[0], scratch.sort_keys[1], scratch.digit_starts
    lowest, highest = ~np.uint64(0), np.uint64(0)
    for column in range(count):
        bits = float_bits(-merits[column] if merits[column] > -np.inf else np.inf)
        keys[column] = key = np.uint64(bits ^ (bits >> 63 | -(2**63)))  # now ordered as the floats are
        lowest, highest = min(lowest, key), max(highest, key)
    shift = np.uint64(0)
    while (highest - lowest) >> shift >> np.uint64(DIGIT_BITS * DIGITS):
        shift += np.uint64(1)
    for column in range(count):
        keys[column] = (keys[column] - lowest) >> shift << np.uint64(32) | np.uint64(column)
    for digit in range(DIGITS):
        shift, mask = np.uint64(32 + DIGIT_BITS * digit), np.uint64(2**DIGIT_BITS - 1)
        for value in range(2**DIGIT_BITS):
            starts[value] = 0
        for index in range(count):
            starts[keys[index] >> shift & mask] += 1
        total = 0
        for value in range(2**DIGIT_BITS):
            starts[value], total = total, total + starts[value]
        for index in range(count):
            bucket = keys[index] >> shift & mask
            spare[np.uint64(starts[bucket])] = keys[index]
            starts[bucket] += 1
        keys, spare = spare, keys
    for index in range(count):
        ranking[index] = np.uint32(keys[index])
