"""This module gives Numba a type for each annotation, and teaches it to read and write a struct's fields."""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, lower_setattr_generic, models, register_model

from outvote._jit.signatures import ArrayKind, TupleKind, kinds_of
from outvote._jit.structs import Struct

WORD = ir.IntType(64)


@functools.cache
def numba_type(kind: Any) -> Any:
    """Return Numba's type for one of the results of `kinds_of`."""
    if isinstance(kind, ArrayKind):
        layout: Any = "A" if kind.is_strided else "C"
        return types.Array(numba_type(kind.dtype), kind.ndim, layout, kind.is_read_only, aligned=not kind.is_unaligned)
    if isinstance(kind, TupleKind):
        return types.BaseTuple.from_types(list(map(numba_type, kind.fields)), kind.named)
    return StructType(kind) if issubclass(kind, Struct) else numba.from_dtype(np.dtype(kind))


class StructType(types.Type):
    """A value of this type is a pointer to the fields."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.fields = {
            name: (numba_type(kinds_of(annotation)[0]), getattr(cls, stored).offset)
            for (name, annotation), (stored, _) in zip(cls.__annotations__.items(), cls._fields_, strict=True)
        }
        super().__init__(cls.__name__)

    @property
    def key(self) -> Any:
        return self.cls


register_model(StructType)(models.OpaqueModel)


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
