"""An entry point is a kernel's built-in function. It checks and unpacks the arguments, and releases the GIL.

It uses only Python's stable ABI and the layout of NumPy 2's arrays, so one wheel serves every version of Python.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from outvote._jit import loader
from outvote._jit.frontend.datatypes import StructType

BYTE, INT, WORD, DOUBLE, TRUTH = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType(), ir.IntType(1)
POINTER = BYTE.as_pointer()

# These follow the object's header in an array: data, ndim, shape, strides, base, dtype and flags.
ARRAY = ir.LiteralStructType([POINTER, INT, WORD.as_pointer(), WORD.as_pointer(), POINTER, POINTER, INT])
DATA, SHAPE, STRIDES = 0, 2, 3
CONTIGUOUS, WRITABLE = 0x1, 0x400

# Each `read` function returns null or false if the object does not match, and may leave an exception set.
READERS = f"""
%Array = type {ARRAY}
; scalar type, kind, character, byte order, unused, number, flags, item size
%Dtype = type {{ptr, i8, i8, i8, i8, i32, i64, i64}}
@"{loader.HEADER}" = external global i8
@"{loader.link_to(np.ndarray)}" = external global i8

define linkonce_odr ptr @fields(ptr %object) {{
  %header = ptrtoint ptr @"{loader.HEADER}" to i64
  %fields = getelementptr i8, ptr %object, i64 %header
  ret ptr %fields
}}

define linkonce_odr i1 @is_instance(ptr %object, ptr %class) {{
  %fields = call ptr @fields(ptr %object)
  %end_of_header = getelementptr ptr, ptr %fields, i64 -1
  %type = load ptr, ptr %end_of_header
  %answer = call i32 @PyType_IsSubtype(ptr %type, ptr %class)
  %is_instance = icmp ne i32 %answer, 0
  ret i1 %is_instance
}}

define linkonce_odr ptr @read_array(ptr %object, i8 %kind, i64 %item_size, i32 %ndim, i32 %flags) noinline {{
  %is_array = call i1 @is_instance(ptr %object, ptr @"{loader.link_to(np.ndarray)}")
  br i1 %is_array, label %compare, label %refuse
compare:
  %fields = call ptr @fields(ptr %object)
  %array = load %Array, ptr %fields
  %its_ndim = extractvalue %Array %array, 1
  %dtype_object = extractvalue %Array %array, 5
  %all_its_flags = extractvalue %Array %array, 6
  %its_flags = and i32 %all_its_flags, %flags
  %dtype_fields = call ptr @fields(ptr %dtype_object)
  %dtype = load %Dtype, ptr %dtype_fields
  %its_kind = extractvalue %Dtype %dtype, 1
  %its_order = extractvalue %Dtype %dtype, 3
  %its_item_size = extractvalue %Dtype %dtype, 7
  %same_ndim = icmp eq i32 %its_ndim, %ndim
  %same_flags = icmp eq i32 %its_flags, %flags
  %same_kind = icmp eq i8 %its_kind, %kind
  %same_size = icmp eq i64 %its_item_size, %item_size
  %is_native = icmp ne i8 %its_order, {ord(np.dtype(float).newbyteorder().byteorder)}
  %same_layout = and i1 %same_ndim, %same_flags
  %same_number = and i1 %same_kind, %same_size
  %same_dtype = and i1 %same_number, %is_native
  %matches = and i1 %same_layout, %same_dtype
  %result = select i1 %matches, ptr %fields, ptr null
  ret ptr %result
refuse:
  ret ptr null
}}

define linkonce_odr ptr @read_struct(ptr %object, ptr %class) noinline {{
  %buffer = alloca [16 x ptr]  ; room for a Py_buffer, which begins with the address
  %is_struct = call i1 @is_instance(ptr %object, ptr %class)
  br i1 %is_struct, label %ask, label %refuse
ask:
  %status = call i32 @PyObject_GetBuffer(ptr %object, ptr %buffer, i32 0)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %refuse, label %read
read:
  %address = load ptr, ptr %buffer
  call void @PyBuffer_Release(ptr %buffer)
  ret ptr %address
refuse:
  ret ptr null
}}

define linkonce_odr i1 @is_number(ptr %object) {{
  %answer = call i32 @PyNumber_Check(ptr %object)
  %converts = icmp ne i32 %answer, 0
  %is_array = call i1 @is_instance(ptr %object, ptr @"{loader.link_to(np.ndarray)}")
  %is_number = select i1 %is_array, i1 false, i1 %converts
  ret i1 %is_number
}}

define linkonce_odr i1 @no_error() {{
  %error = call ptr @PyErr_Occurred()
  %no_error = icmp eq ptr %error, null
  ret i1 %no_error
}}

define linkonce_odr i1 @read_real(ptr %object, ptr %result) noinline {{
  %is_number = call i1 @is_number(ptr %object)
  br i1 %is_number, label %convert, label %refuse
convert:
  %value = call double @PyFloat_AsDouble(ptr %object)
  store double %value, ptr %result
  %succeeded = call i1 @no_error()
  ret i1 %succeeded
refuse:
  ret i1 false
}}

define linkonce_odr i1 @read_whole(ptr %object, ptr %result) noinline {{
  %is_number = call i1 @is_number(ptr %object)
  br i1 %is_number, label %convert, label %refuse
convert:
  %whole = call ptr @PyNumber_Long(ptr %object)
  %failed = icmp eq ptr %whole, null
  br i1 %failed, label %refuse, label %signed
signed:
  %small = call i64 @PyLong_AsLongLong(ptr %whole)
  %fits = call i1 @no_error()
  br i1 %fits, label %done, label %unsigned
unsigned:
  call void @PyErr_Clear()
  %large = call i64 @PyLong_AsUnsignedLongLong(ptr %whole)
  br label %done
done:
  %value = phi i64 [%small, %signed], [%large, %unsigned]
  store i64 %value, ptr %result
  call void @Py_DecRef(ptr %whole)
  %succeeded = call i1 @no_error()
  ret i1 %succeeded
refuse:
  ret i1 false
}}

declare i32 @PyType_IsSubtype(ptr, ptr)
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
declare i32 @PyNumber_Check(ptr)
declare ptr @PyNumber_Long(ptr)
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsLongLong(ptr)
declare i64 @PyLong_AsUnsignedLongLong(ptr)
declare ptr @PyErr_Occurred()
declare void @PyErr_Clear()
declare void @Py_DecRef(ptr)
"""


def entry_module(context: Any, signature: Any, symbol: str) -> binding.ModuleRef:
    """Return a module with the entry point of the kernel `symbol`."""
    writer = _Writer(context, symbol)
    writer.write(signature, symbol)
    module, readers = binding.parse_assembly(str(writer.module)), binding.parse_assembly(READERS)
    readers.triple, readers.data_layout = module.triple, module.data_layout
    module.link_in(readers)
    return module


def _fields(kind: Any) -> tuple[Any, ...]:
    return kind.types


class _Writer:
    """The function is called as METH_FASTCALL with keywords. Its `self` gets the calls that it does not match."""

    def __init__(self, context: Any, symbol: str) -> None:
        self.context, self.module = context, context.create_module(symbol)
        kind = ir.FunctionType(POINTER, [POINTER, POINTER.as_pointer(), WORD, POINTER])
        self.function = ir.Function(self.module, kind, symbol + loader.ENTRY)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.mismatch = self.function.append_basic_block()
        with self.builder.goto_block(self.mismatch):
            self.call("PyErr_Clear", ir.VoidType())
            self.builder.ret(self.call("PyObject_Vectorcall", POINTER, *self.function.args))

    def write(self, signature: Any, symbol: str) -> None:
        builder, convention, (_, objects, count, keywords) = self.builder, self.context.call_conv, self.function.args
        self.require(builder.icmp_signed("==", count, WORD(len(signature.args))))
        self.require(cgutils.is_null(builder, keywords))
        values = [self.unbox(kind, self.item(objects, index)) for index, kind in enumerate(signature.args)]
        body = ir.Function(self.module, convention.get_function_type(signature.return_type, signature.args), symbol)
        thread = self.call("PyEval_SaveThread", POINTER)
        status, result = convention.call_function(builder, body, signature.return_type, signature.args, values)
        self.call("PyEval_RestoreThread", ir.VoidType(), thread)
        with cgutils.if_unlikely(builder, status.is_error):
            pickled, size = cgutils.unpack_tuple(builder, builder.load(status.excinfoptr))[:2]
            arguments = self.link(loader.raise_pickled), self.text("Ki"), builder.ptrtoint(pickled, WORD), size
            builder.ret(self.call("PyObject_CallFunction", POINTER, *arguments, fixed=2))
        letters, parts = self.box(signature.return_type, result)
        builder.ret(self.call("Py_BuildValue", POINTER, self.text(letters), *parts, fixed=1))

    def unbox(self, kind: Any, value: Any) -> Any:
        builder = self.builder
        if isinstance(kind, types.Array):
            return self.unbox_array(kind, value)
        if isinstance(kind, StructType):
            return self.require_pointer(self.call("read_struct", POINTER, value, self.link(kind.cls)))
        if isinstance(kind, types.BaseTuple):
            self.require(builder.icmp_signed("==", self.call("PyTuple_Size", WORD, value), WORD(len(kind))))
            items = [self.call("PyTuple_GetItem", POINTER, value, WORD(index)) for index in range(len(kind))]
            return self.context.make_tuple(builder, kind, list(map(self.unbox, _fields(kind), items)))
        reader, wide = ("read_whole", types.int64) if isinstance(kind, types.Integer) else ("read_real", types.float64)
        slot = cgutils.alloca_once(builder, self.context.get_value_type(wide))
        self.require(self.call(reader, TRUTH, value, builder.bitcast(slot, POINTER)))
        if isinstance(kind, types.Boolean):
            return builder.fcmp_unordered("!=", builder.load(slot), DOUBLE(0))
        return self.context.cast(builder, builder.load(slot), wide, kind)

    def unbox_array(self, kind: Any, value: Any) -> Any:
        """Alignment is not checked, since every target loads and stores at any address."""
        builder, dtype = self.builder, as_dtype(kind.dtype)
        flags = CONTIGUOUS * (kind.layout == "C") | WRITABLE * kind.mutable
        wanted = BYTE(ord(dtype.kind)), WORD(dtype.itemsize), INT(kind.ndim), INT(flags)
        fields = self.require_pointer(self.call("read_array", ARRAY.as_pointer(), value, *wanted))
        data, *axes = (builder.load(cgutils.gep(builder, fields, 0, field)) for field in (DATA, SHAPE, STRIDES))
        shape, strides = ([self.item(numbers, axis) for axis in range(kind.ndim)] for numbers in axes)
        array = self.context.make_array(kind)(self.context, builder)
        data = builder.bitcast(data, array.data.type)
        self.context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=dtype.itemsize, meminfo=None
        )
        return array._getvalue()

    def box(self, kind: Any, value: Any) -> tuple[str, list[Any]]:
        """Return the format and the arguments with which `Py_BuildValue` makes a result. A struct gives None."""
        builder = self.builder
        if kind == types.none or isinstance(kind, StructType):
            return "", []
        if isinstance(kind, types.BaseTuple):
            items = list(map(self.box, _fields(kind), cgutils.unpack_tuple(builder, value, len(kind))))
            return f"({''.join(letters for letters, _ in items)})", [part for _, parts in items for part in parts]
        if isinstance(kind, types.Boolean):
            return "N", [self.call("PyBool_FromLong", POINTER, builder.zext(value, WORD))]
        if isinstance(kind, types.Integer):
            letter, wide = ("L", types.int64) if as_dtype(kind).kind == "i" else ("K", types.uint64)
            return letter, [self.context.cast(builder, value, kind, wide)]
        if isinstance(kind, types.Float):
            return "d", [self.context.cast(builder, value, kind, types.float64)]
        raise TypeError(f"A kernel may return numbers and tuples of them, but not {kind}.")

    def require(self, condition: Any) -> None:
        onward = self.function.append_basic_block()
        self.builder.cbranch(condition, onward, self.mismatch)
        self.builder.position_at_end(onward)

    def require_pointer(self, pointer: Any) -> Any:
        self.require(cgutils.is_not_null(self.builder, pointer))
        return pointer

    def call(self, name: str, result: Any, *values: Any, fixed: int | None = None) -> Any:
        """Call an external function. If only so many of its parameters are `fixed`, it is variadic."""
        kind = ir.FunctionType(result, [value.type for value in values[:fixed]], var_arg=fixed is not None)
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), values)

    def item(self, pointer: Any, index: int) -> Any:
        return self.builder.load(self.builder.gep(pointer, [WORD(index)]))

    def link(self, value: Any) -> Any:
        name = loader.link_to(value)
        return self.module.globals.get(name) or ir.GlobalVariable(self.module, BYTE, name)

    def text(self, text: str) -> Any:
        return self.context.insert_const_string(self.module, text)
