"""Ordering points by merit."""

import numpy as np

from outvote._jit import float_bits, subkernel
from outvote.consensus.workspace import Job

DIGIT_BITS, DIGITS = 8, 3  # merits that agree to four digits may tie


@subkernel
def rank(job: Job) -> None:
    """Fill `job.ranking` with the columns, highest first in the first row of `scratch`, and NaN last.

    A radix sort on the leading bits in which the merits differ. Ties keep the table's random order.
    """
    keys, spare, starts = job.keys[0], job.keys[1], job.digit_starts
    lowest, highest = ~np.uint64(0), np.uint64(0)
    for column in range(job.count):
        bits = float_bits(-job.scratch[0, column] if job.scratch[0, column] > -np.inf else np.inf)
        keys[column] = key = np.uint64(bits ^ (bits >> 63 | -(2**63)))  # now ordered as the floats are
        lowest, highest = min(lowest, key), max(highest, key)
    shift = np.uint64(0)
    while (highest - lowest) >> shift >> np.uint64(DIGIT_BITS * DIGITS):
        shift += np.uint64(1)
    for column in range(job.count):
        keys[column] = (keys[column] - lowest) >> shift << np.uint64(32) | np.uint64(column)
    for digit in range(DIGITS):
        shift, mask = np.uint64(32 + DIGIT_BITS * digit), np.uint64(len(starts) - 1)
        for value in range(len(starts)):
            starts[value] = 0
        for index in range(job.count):
            starts[keys[index] >> shift & mask] += 1
        total = 0
        for value in range(len(starts)):
            starts[value], total = total, total + starts[value]
        for index in range(job.count):
            bucket = keys[index] >> shift & mask
            spare[np.uint64(starts[bucket])] = keys[index]
            starts[bucket] += 1
        keys, spare = spare, keys
    for index in range(job.count):
        job.ranking[index] = np.uint32(keys[index])
