"""A few likely neighbours for each descriptor, found from a sketch of 256 bits."""

import numpy as np

from outvote._jit import count_bits, kernel
from outvote._jit.signatures import I64_2D, I64_3D
from outvote.numerics.probability import gaussian_quantile

# Bits of a sketch: two for each entry of a SIFT descriptor.
BITS = 256
# Descriptors from which the thresholds are set, to a twentieth of their deviation.
SAMPLE = 500
# Groups of candidates. Each puts one on the shortlist.
GROUPS = 32
# Candidates that SIMD takes at once.
BLOCK = 32


def shortlist(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows of `second`, of shape (len(first), GROUPS): the one in each group whose sketch differs in the fewest bits.

    Groups interleave. Look-alikes are about equally strong, so they are close in order, and must not hide each other.
    """
    thresholds = _thresholds(second[:: max(len(second) // SAMPLE, 1), :BITS])
    members = np.arange(len(second) + -len(second) % (GROUPS * BLOCK)).reshape(-1, GROUPS).T
    # A group is filled up with its first member, which wins the tie.
    groups = _sketch(second, thresholds)[np.where(members < len(second), members, members[:, :1])]
    winners = np.empty((len(first), GROUPS), np.int64)
    _find_nearest(_sketch(first, thresholds), np.ascontiguousarray(groups.swapaxes(1, 2)), winners)
    return winners


def _thresholds(sample: np.ndarray) -> np.ndarray:
    """As many for each entry as the bits allow, so placed that they part its values about evenly."""
    count = BITS // sample.shape[1]
    shares = np.linspace(-1, 1, count + 2)[1:-1]
    steps = np.copysign([gaussian_quantile(1, abs(share)) for share in shares], shares).astype(np.float32)
    return sample.mean(axis=0) + steps[:, None] * sample.std(axis=0)


def _sketch(descriptors: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """A bit for each threshold that an entry passes. The bits that differ then count the steps between two entries."""
    passed = np.packbits((descriptors[:, None, :BITS] > thresholds).reshape(len(descriptors), -1), axis=1)
    return np.pad(passed, [(0, 0), (0, BITS // 8 - passed.shape[1])]).view(np.int64)


@kernel
def _find_nearest(queries: I64_2D, groups: I64_3D, winners: I64_2D) -> None:
    """A member's index rides in the low half of its distance, so one minimum finds both."""
    for group in range(len(groups)):
        first, second, third, fourth = groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]
        for query in range(len(queries)):
            (a, b, c, d), least = queries[query], (BITS + 1) << 32
            for member in range(len(first)):
                distance = count_bits(a ^ first[member]) + count_bits(b ^ second[member])
                distance += count_bits(c ^ third[member]) + count_bits(d ^ fourth[member])
                least = min(least, distance << 32 | member)
            winners[query, group] = (least & 0xFFFFFFFF) * len(groups) + group
