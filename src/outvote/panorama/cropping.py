"""The largest rectangle without an empty corner."""

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_2D, I64_1D


def largest_rectangle(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns of the largest upright rectangle in which `mask` is true."""
    top, bottom, left, right = _search(mask, *np.zeros((2, mask.shape[1] + 1), np.int64))
    return slice(top, bottom), slice(left, right)


@kernel
def _search(mask: BOOL_2D, heights: I64_1D, stack: I64_1D) -> tuple[int, int, int, int]:
    """Row by row, the columns form a histogram. The stack holds those whose heights rise."""
    best, largest = (0, 0, 0, 0), 0
    for row in range(len(mask)):
        depth = 0
        for column in range(len(heights)):
            heights[column] = heights[column] + 1 if column < mask.shape[1] and mask[row, column] else 0
            while depth and heights[stack[depth - 1]] >= heights[column]:
                depth -= 1
                height, left = heights[stack[depth]], stack[depth - 1] + 1 if depth else 0
                if height * (column - left) > largest:
                    best, largest = (row + 1 - height, row + 1, left, column), height * (column - left)
            stack[depth] = column
            depth += 1
    return best
