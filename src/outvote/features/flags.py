"""A search for rare things: a loop without branches, which is vectorized, flags them, and `list_flagged` finds them."""

from typing import NamedTuple

import numpy as np

from outvote._jit import count_bits, subkernel
from outvote._jit.signatures import I64_1D, U8_1D


class Flags(NamedTuple):
    raised: U8_1D  # a byte for each place, 0 or 1
    words: I64_1D  # the same memory, eight places at a time
    places: I64_1D  # room for the result

    @classmethod
    def of(cls, count: int) -> "Flags":
        words = np.zeros(count // 8 + 1, np.int64)
        return cls(words.view(np.uint8), words, np.empty(8 * len(words), np.int64))


@subkernel
def list_flagged(flags: Flags, count: int) -> int:
    """List the raised ones of the first `count` places, and return how many. The rest of their word must be clear."""
    found = 0
    for index in range((count + 7) // 8):
        word = flags.words[index]
        while word:
            flags.places[found] = 8 * index + count_bits((word - 1) & ~word) // 8
            found, word = found + 1, word & (word - 1)
    return found
