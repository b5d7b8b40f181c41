"""These functions give kernels what Numba lacks. They are declared here, and `frontend` generates their code."""

from collections.abc import Callable
from typing import Any

from outvote._jit.subkernels import Subkernel


class Intrinsic(Subkernel):
    """It stands for the function of the same name in the front end."""


def intrinsic(declaration: Callable[..., Any]) -> Any:
    return Intrinsic(declaration)


@intrinsic
def evaluate(
    address: int, known: Any, vectors: Any, vector_count: int, table: Any, count: int, outputs: Any, sums: Any
) -> Any:
    """Run the formula at `address` on the first `count` columns of `table`, once for each vector.

    `Formula` describes the arguments. The engine calls every model this way, so it compiles once.
    """


@intrinsic
def float_bits(value: float) -> Any:
    """Return the bits of a float64 as an int64."""


@intrinsic
def float_from_bits(bits: int) -> Any:
    """Undo `float_bits`."""


@intrinsic
def count_bits(whole: int) -> Any:
    """Return the number of set bits."""
