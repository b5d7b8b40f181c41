"""Arrays for kernels that work on whole registers."""

import math
from itertools import accumulate

import numpy as np

from outvote._jit import kernel
from outvote._jit.registers import LANES
from outvote._jit.signatures import U8_1D


def whole_registers(count: int) -> int:
    """Round `count` up to a multiple of `LANES`."""
    return -(-count // LANES) * LANES


def aligned(*layouts: tuple[tuple[int, ...], type]) -> list[np.ndarray]:
    """Return zeros of each shape and dtype, starting on a cache line, since a register that straddles two loads slowly.

    They share one block, which the allocator keeps for the next call. Many small ones it would give back to the system,
    and mapping their pages anew can take as long as the matching.
    """
    sizes = [whole_registers(math.prod(shape) * np.dtype(dtype).itemsize) for shape, dtype in layouts]
    memory = np.zeros(sum(sizes) + LANES, np.uint8)
    starts = accumulate(sizes, initial=-_address(memory) % LANES)
    return [np.ndarray(shape, dtype, memory, start) for (shape, dtype), start in zip(layouts, starts, strict=False)]


@kernel
def _address(memory: U8_1D) -> int:
    """Return an array's address, for which NumPy takes ten times as long."""
    return np.int64(memory.ctypes.data)  # type: ignore[return-value]
