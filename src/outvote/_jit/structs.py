"""A struct is typed, mutable state that Python and kernels share.

It is a class of annotated fields: numbers, C-contiguous arrays, and other structs. Kernels get it by pointer,
so passing one costs the same however many fields it has. They may assign to its numbers and its structs. Only Python
may attach an array, which lets kernels keep its address in a register.
"""

import ctypes
import hashlib
import typing
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from outvote._jit.signatures import Array, types_of

NUMBERS = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, np.uint64: ctypes.c_uint64}
BYTE, WORD = ir.IntType(8), ir.IntType(64)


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
    cls._numba_type_ = StructType(cls)  # type: ignore[attr-defined]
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


class StructType(types.Type):
    """The type's name holds a hash of the layout, so that code cached for another layout is not used."""

    def __init__(self, cls: Any) -> None:
        self.fields = {
            name: (types_of(annotation)[0], getattr(cls, stored).offset)
            for (name, annotation), (stored, _) in zip(cls.__annotations__.items(), cls._fields_, strict=True)
        }
        super().__init__(f"{cls.__name__}_{hashlib.sha256(repr(self.fields).encode()).hexdigest()[:12]}")


register_model(StructType)(models.OpaqueModel)
typeof_impl.register(Struct)(lambda value, _: value._numba_type_)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:  # type: ignore[override]
        return kind.fields[name][0] if name in kind.fields else None


def _address(builder: Any, pointer: Any, offset: int, element: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [WORD(offset)], inbounds=True), element.as_pointer())


@lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, kind: StructType, pointer: Any, name: str) -> Any:
    field, offset = kind.fields[name]
    if not isinstance(field, types.Array):
        return context.unpack_value(builder, field, _address(builder, pointer, offset, context.get_data_type(field)))
    array = context.make_array(field)(context, builder)
    data = builder.load(_address(builder, pointer, offset, array.data.type))
    shape = [builder.load(_address(builder, pointer, offset + 8 * (1 + axis), WORD)) for axis in range(field.ndim)]
    for load in (data, *shape):
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    strides = [WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (pointer, value) = signature.args, arguments
    field, offset = kind.fields[name]
    if isinstance(field, types.Array):
        raise TypeError(f"A kernel cannot replace the array {name}.")
    target = _address(builder, pointer, offset, context.get_data_type(field))
    context.pack_value(builder, field, context.cast(builder, value, given, field), target)


@unbox(StructType)
def _unbox(kind: StructType, value: Any, unboxer: Any) -> Any:
    builder, buffer = unboxer.builder, unboxer.pyapi.alloca_buffer()
    unboxer.pyapi.get_buffer(value, buffer)
    pointer = builder.load(builder.bitcast(buffer, BYTE.as_pointer().as_pointer()))  # a buffer begins with its address
    unboxer.pyapi.release_buffer(buffer)
    return NativeValue(pointer)
