"""A struct is typed, mutable state that Python and kernels share.

It is a class of annotated fields: numbers, C-contiguous arrays, and other structs. Kernels get it by pointer,
so passing one costs the same however many fields it has. They may assign to its numbers and its structs. Only Python
may attach an array, which lets kernels keep its address in a register.
"""

import ctypes
import typing
from typing import Any, TypeVar

import numpy as np

from outvote._jit.signatures import Array

NUMBERS = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, np.uint64: ctypes.c_uint64}


class Struct(ctypes.Structure):
    """This is the base of a class that `@struct` completes. Numbers begin as zero, and keywords set any field."""


Class = TypeVar("Class", bound=type[Struct])


def struct(cls: Class) -> Class:
    """Lay out the annotated fields of a subclass of `Struct`."""
    layout: list[Any] = []
    for name, annotation in cls.__annotations__.items():
        if annotation in NUMBERS:
            layout.append((name, NUMBERS[annotation]))
        else:
            array = typing.get_args(annotation)[1] if typing.get_args(annotation) else None
            layout.append((f"_{name}", ctypes.c_int64 * (1 + array.ndim if array else 1)))
            setattr(cls, name, _Reference(name, array))
    cls._fields_ = layout
    return cls


class _Reference:
    """Kernels see such a field as an address and a shape. Python reads the object itself, and so keeps it alive."""

    def __init__(self, name: str, array: Array | None) -> None:
        self.name, self.array = name, array

    def __set__(self, owner: Struct, value: Any) -> None:
        if self.array is None:
            words = [ctypes.addressof(value)]
        elif (value.dtype, value.ndim) == self.array and value.flags.c_contiguous:
            words = [value.ctypes.data, *value.shape]
        else:
            raise TypeError(f"{self.name} must be a contiguous {self.array}.")
        getattr(owner, f"_{self.name}")[:] = words
        vars(owner)[self.name] = value
