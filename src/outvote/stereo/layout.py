"""Laying an image out so that each lane of a register holds a row of its own, which dynamic programming needs."""

import math
from collections.abc import Callable

import numpy as np

from outvote._jit import kernel
from outvote._jit.registers import LANES, interleave, load, store


def whole_registers(count: int) -> int:
    """`count`, rounded up to a multiple of `LANES`."""
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: type = np.uint8, make: Callable[..., np.ndarray] = np.zeros) -> np.ndarray:
    """An array that starts on a cache line, since a register that straddles two loads at half speed."""
    size = math.prod(shape)
    memory = make(size + LANES, dtype)
    return np.ndarray(shape, dtype, memory, -_address(memory.view(np.uint8)) % LANES)


@kernel
def _address(memory: np.ndarray) -> int:
    """NumPy takes ten times as long to say."""
    return np.int64(memory.ctypes.data)  # type: ignore[return-value]


@kernel
def pad(image: np.ndarray, margin: int, padded: np.ndarray) -> None:
    """Copy an image to `margin` pixels from the corner of `padded`, and repeat its border over the rest."""
    height, width = image.shape
    for y in range(len(padded)):
        source, row = image[min(max(y - margin, 0), height - 1)], padded[y]
        middle, rest = row[margin:], row[margin + width :]
        for x in range(margin):
            row[x] = source[0]
        for x in range(width):
            middle[x] = source[x]
        for x in range(len(rest)):
            rest[x] = source[-1]


def transposed(flat: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    """The array whose [row, column] is `flat[column * step + row]`. It reads up to whole registers of both."""
    result = aligned((whole_registers(rows), whole_registers(columns)), flat.dtype.type, np.empty)
    _transpose(flat, step, aligned((2, LANES, LANES), flat.dtype.type, np.empty), result)
    return result[:rows]


@kernel
def _transpose(flat: np.ndarray, step: int, tiles: np.ndarray, result: np.ndarray) -> None:
    """Each shuffle of a tile's halves turns the bits of an element's place by one, and six swap row and column."""
    for column in range(0, result.shape[1], LANES):
        for row in range(0, len(result), LANES):
            for line in range(LANES):
                store(tiles, (0, line, 0), load(flat, (column + line) * step + row))
            for turn in range(6):
                old, new = tiles[turn % 2], tiles[1 - turn % 2]
                for line in range(LANES // 2):
                    first, second = interleave(load(old, (line, 0)), load(old, (line + LANES // 2, 0)))
                    store(new, (2 * line, 0), first)
                    store(new, (2 * line + 1, 0), second)
            for line in range(LANES):
                store(result, (row + line, column), load(tiles, (0, line, 0)))
