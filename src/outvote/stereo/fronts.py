"""An image cut into diagonal fronts.

A pixel's left and upper neighbours both lie on the front before its own. So dynamic programming can treat
a front as one run of independent bytes, which fills the processor's vector registers.

Lane `y` of front `t` is pixel `y * (width - 1) + t` of the flattened image: a front wraps around the sides.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

REGISTER = 64  # bytes


def to_fronts(image: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Fronts `start <= 0` to `stop`, as rows of whole registers. Those from 0 to `width - 1` hold each pixel once."""
    length = image.shape[1] - 1
    lanes = (image.size // (length * REGISTER) + 1) * REGISTER
    flat = np.zeros(lanes * length + stop - start, image.dtype)
    flat[-start : image.size - start] = image.ravel()
    fronts = aligned((stop - start, lanes), make=np.empty)
    fronts[:] = sliding_window_view(flat, stop - start)[::length][:lanes].T
    return fronts


def aligned(shape: tuple[int, ...], dtype: type = np.uint8, make: Callable[..., np.ndarray] = np.zeros) -> np.ndarray:
    """An array that starts on a cache line, since a register that straddles two loads at half speed."""
    size = math.prod(shape)
    memory = make(size + REGISTER, dtype)
    return memory[-memory.ctypes.data % REGISTER // memory.itemsize :][:size].reshape(shape)
