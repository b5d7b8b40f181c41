"""Laying an image out so that each lane of a register holds a row of its own, which dynamic programming needs."""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, interleave, load, store
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U8_1D, U8_2D, U8_3D, ReadOnly
from outvote.imaging.memory import aligned


@kernel
def pad(image: ReadOnly[U8_2D], margin: int, padded: U8_2D) -> None:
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


def transpose(flat: np.ndarray, step: int, result: np.ndarray) -> None:
    """Set `result[row, column]` to `flat[column * step + row]`. Both its sides are whole registers."""
    (tiles,) = aligned(((2, LANES, LANES), flat.dtype.type))
    (_transpose_bytes if flat.dtype == np.uint8 else _transpose_floats)(flat, step, tiles, result)


@kernel
def _transpose_bytes(flat: U8_1D, step: int, tiles: U8_3D, result: U8_2D) -> None:
    _transpose(flat, step, tiles, result)


@kernel
def _transpose_floats(flat: F32_1D, step: int, tiles: F32_3D, result: F32_2D) -> None:
    _transpose(flat, step, tiles, result)


@subkernel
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
