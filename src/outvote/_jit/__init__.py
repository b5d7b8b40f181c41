"""This package turns Python into machine code, and loads that code. Only its `frontend` imports Numba.

Loops are `kernel`s, which Numba compiles. Arithmetic that is the same for every point is a
`Formula`: it is traced once, differentiated where needed, and runs on whole SIMD registers.
"""

from outvote._jit.formula import Formula, Variables
from outvote._jit.intrinsics import count_bits, evaluate, float_bits, float_from_bits
from outvote._jit.kernels import kernel, stage, subkernel
from outvote._jit.structs import Struct, struct

__all__ = [
    "Formula",
    "Struct",
    "Variables",
    "count_bits",
    "evaluate",
    "float_bits",
    "float_from_bits",
    "kernel",
    "stage",
    "struct",
    "subkernel",
]
