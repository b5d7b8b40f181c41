"""This module defines the annotations with which a kernel declares its signature.

A parameter is an `int`, a `float`, a `bool`, a NumPy scalar type, an array named here, a `Struct`, a tuple of fixed
length, or a `NamedTuple` of such fields.

A union compiles the kernel once for each member. A call converts numbers to the declared type, and raises `TypeError`
for anything else that does not match. A stage also declares what it returns.
"""

import ctypes
import itertools
import typing
from collections.abc import Callable, Iterable
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np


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
I64_1D = Annotated[np.ndarray, Array(np.int64, 1)]
I64_2D = Annotated[np.ndarray, Array(np.int64, 2)]
I64_3D = Annotated[np.ndarray, Array(np.int64, 3)]
I32_1D = Annotated[np.ndarray, Array(np.int32, 1)]
I32_2D = Annotated[np.ndarray, Array(np.int32, 2)]
I32_3D = Annotated[np.ndarray, Array(np.int32, 3)]
I16_1D = Annotated[np.ndarray, Array(np.int16, 1)]
I16_2D = Annotated[np.ndarray, Array(np.int16, 2)]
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


class ArrayKind(NamedTuple):
    """It holds all that an annotation says of an array."""

    dtype: Any
    ndim: int
    is_read_only: bool
    is_strided: bool
    is_unaligned: bool


class TupleKind(NamedTuple):
    """It holds the kinds of a tuple's fields, and the class if it is a `NamedTuple`."""

    fields: tuple[Any, ...]
    named: Any = None


SCALARS = {int: np.int64, float: np.float64, bool: np.bool_}


def signatures_of(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    """Return the kinds of the arguments, for each combination that the annotations allow."""
    code, annotations = function.__code__, function.__annotations__
    try:
        return _combinations([annotations.get(name) for name in code.co_varnames[: code.co_argcount]])
    except TypeError as error:
        raise TypeError(f"The kernel {function.__name__} must declare its signature: {error}") from None


def result_of(function: Callable[..., Any]) -> Any:
    """Return the kind of result that a stage declares, which may be None."""
    if "return" not in function.__annotations__:
        raise TypeError(f"The stage {function.__name__} must declare what it returns.")
    annotation = function.__annotations__["return"]
    return None if annotation is None else kinds_of(annotation)[0]


def kinds_of(annotation: Any) -> list[Any]:
    """Return what an annotation allows. Each is a NumPy scalar type, a struct, an `ArrayKind` or a `TupleKind`."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        return [kind for member in members for kind in kinds_of(member)]
    if origin is Annotated and isinstance(array := members[1], Array):
        return [ArrayKind(*array, "read-only" in members, "strided" in members, "unaligned" in members)]  # type: ignore
    if origin is tuple:
        return [TupleKind(fields) for fields in _combinations(members)]
    if isinstance(annotation, type) and issubclass(annotation, tuple) and hasattr(annotation, "_fields"):
        return [TupleKind(fields, annotation) for fields in _combinations(annotation.__annotations__.values())]
    if isinstance(annotation, type) and issubclass(annotation, np.generic | ctypes.Structure):
        return [annotation]
    if annotation in SCALARS:
        return [SCALARS[annotation]]
    raise TypeError(f"{annotation} is not a type that it can be compiled for.")


def describe(kind: Any) -> str:
    """Put a kind into words."""
    if isinstance(kind, ArrayKind):
        access, layout = "" if kind.is_read_only else "writable ", "" if kind.is_strided else "contiguous "
        return f"{access}{layout}{np.dtype(kind.dtype)}[{kind.ndim}D]"
    return f"({', '.join(map(describe, kind.fields))})" if isinstance(kind, TupleKind) else kind.__name__


def _combinations(annotations: Iterable[Any]) -> list[tuple[Any, ...]]:
    return list(itertools.product(*map(kinds_of, annotations)))
