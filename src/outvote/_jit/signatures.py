"""This module defines the annotations with which a kernel declares its signature.

A parameter is an `int`, a `float`, a `bool`, a NumPy scalar type, an array named here, a `Struct`, a tuple of fixed
length, or a `NamedTuple` of such fields.

A union compiles the kernel once for each member. A call converts numbers to the declared type, and raises `TypeError`
for an array that does not match. The fields of a `NamedTuple` are never converted, so they must match exactly.
"""

import itertools
import typing
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar

import numba
import numpy as np
from numba.core import types


class Array(NamedTuple):
    """This marks an array as writable and C-contiguous, with this type of element and this number of axes."""

    dtype: Any
    ndim: int


T = TypeVar("T")
ReadOnly = Annotated[T, "read-only"]  # takes writable arrays too
Strided = Annotated[T, "strided"]  # takes any layout, at the price of loops that do not vectorize
Unaligned = Annotated[T, "unaligned"]

F64_1D = Annotated[np.ndarray, Array(np.float64, 1)]
F64_2D = Annotated[np.ndarray, Array(np.float64, 2)]
F64_3D = Annotated[np.ndarray, Array(np.float64, 3)]
F64_4D = Annotated[np.ndarray, Array(np.float64, 4)]
F32_1D = Annotated[np.ndarray, Array(np.float32, 1)]
F32_2D = Annotated[np.ndarray, Array(np.float32, 2)]
F32_3D = Annotated[np.ndarray, Array(np.float32, 3)]
F32_4D = Annotated[np.ndarray, Array(np.float32, 4)]
I64_1D = Annotated[np.ndarray, Array(np.int64, 1)]
I64_2D = Annotated[np.ndarray, Array(np.int64, 2)]
I64_3D = Annotated[np.ndarray, Array(np.int64, 3)]
I32_1D = Annotated[np.ndarray, Array(np.int32, 1)]
I32_2D = Annotated[np.ndarray, Array(np.int32, 2)]
I32_3D = Annotated[np.ndarray, Array(np.int32, 3)]
I16_1D = Annotated[np.ndarray, Array(np.int16, 1)]
I16_2D = Annotated[np.ndarray, Array(np.int16, 2)]
I16_3D = Annotated[np.ndarray, Array(np.int16, 3)]
U64_1D = Annotated[np.ndarray, Array(np.uint64, 1)]
U64_2D = Annotated[np.ndarray, Array(np.uint64, 2)]
U32_1D = Annotated[np.ndarray, Array(np.uint32, 1)]
U32_2D = Annotated[np.ndarray, Array(np.uint32, 2)]
U16_1D = Annotated[np.ndarray, Array(np.uint16, 1)]
U16_2D = Annotated[np.ndarray, Array(np.uint16, 2)]
U16_3D = Annotated[np.ndarray, Array(np.uint16, 3)]
U8_1D = Annotated[np.ndarray, Array(np.uint8, 1)]
U8_2D = Annotated[np.ndarray, Array(np.uint8, 2)]
U8_3D = Annotated[np.ndarray, Array(np.uint8, 3)]
BOOL_1D = Annotated[np.ndarray, Array(np.bool_, 1)]
BOOL_2D = Annotated[np.ndarray, Array(np.bool_, 2)]

# A caller's array, just as it was passed.
Given = ReadOnly[Strided[Unaligned[T]]]

SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def signatures_of(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    """Return the Numba types of the arguments, for each combination that the annotations allow."""
    code, annotations = function.__code__, function.__annotations__
    try:
        return list(
            itertools.product(*(types_of(annotations.get(name)) for name in code.co_varnames[: code.co_argcount]))
        )
    except TypeError as error:
        raise TypeError(f"The kernel {function.__name__} must declare its signature: {error}") from None


def types_of(annotation: Any) -> list[Any]:
    """Return the Numba types that one annotation allows."""
    if hasattr(annotation, "_numba_type_"):
        return [annotation._numba_type_]
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        return [kind for member in members for kind in types_of(member)]
    if origin is Annotated and isinstance(array := members[1], Array):
        element, read_only = numba.from_dtype(np.dtype(array.dtype)), "read-only" in members
        layout: Any = "A" if "strided" in members else "C"
        return [types.Array(element, array.ndim, layout, readonly=read_only, aligned="unaligned" not in members)]
    if origin is tuple:
        return [types.BaseTuple.from_types(fields) for fields in itertools.product(*map(types_of, members))]
    if isinstance(annotation, type) and issubclass(annotation, tuple) and hasattr(annotation, "_fields"):
        combinations = itertools.product(*map(types_of, annotation.__annotations__.values()))
        return [types.BaseTuple.from_types(fields, annotation) for fields in combinations]
    if isinstance(annotation, type) and issubclass(annotation, np.generic):
        return [numba.from_dtype(np.dtype(annotation))]
    if annotation in SCALARS:
        return [SCALARS[annotation]]
    raise TypeError(f"{annotation} is not a type that it can be compiled for.")
