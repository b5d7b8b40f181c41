"""This module gives kernels SIMD registers, for loops that carry state, which the compiler does not vectorize.

A register holds `LANES` numbers of one type; a processor with narrower ones uses several. Registers take the operators
below, `min` and `max`, lane by lane. A number on the right stands for itself in each lane. Whole numbers must be
unsigned, and their sums and differences stop at the ends of their range.
"""

from typing import Any

from outvote._jit.intrinsics import intrinsic

# A register has this many lanes, so that `as_bits` fits their truths in one 64-bit number.
LANES = 64
Register = Any


@intrinsic
def load(array: Any, index: Any) -> Any:
    """Return the register that begins at `array[index]`, in a contiguous row."""


@intrinsic
def store(array: Any, index: Any, register: Any) -> Any:
    """Write a register to `array[index]` and the elements after it, in a contiguous row."""


@intrinsic
def convert(value: Any, dtype: Any) -> Any:
    """Return a register of `dtype`, from a number or from a register of narrower whole numbers or of truths."""


@intrinsic
def where(condition: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane, as `numpy.where` does. One of the alternatives may be a number."""


@intrinsic
def interleave(first: Any, second: Any) -> Any:
    """Return two registers that take their lanes from the given two in turns."""


@intrinsic
def count_ones(register: Any) -> Any:
    """Return the number of set bits in each lane."""


@intrinsic
def add_lanes(register: Any) -> Any:
    """Return the sum of a register of whole numbers."""


@intrinsic
def as_bits(truths: Any) -> Any:
    """Return a register of truths as a whole number, with lane 0 in its lowest bit."""
