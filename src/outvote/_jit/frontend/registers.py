"""This module generates the code for `_jit.registers`."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from outvote._jit.registers import LANES

COMPARISONS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=", operator.eq: "=="}
# LLVM's instruction or function, for whole numbers and for floats.
OPERATIONS: dict[Any, tuple[str, str]] = {
    operator.add: ("llvm.uadd.sat", "fadd"),
    operator.sub: ("llvm.usub.sat", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: ("", "fdiv"),
    operator.rshift: ("lshr", ""),
    operator.and_: ("and_", ""),
    operator.or_: ("or_", ""),
    operator.xor: ("xor", ""),
    min: ("llvm.umin", "<"),
    max: ("llvm.umax", ">"),
}


class _Register(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"register({dtype})")


@register_model(_Register)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Register) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: _Register) -> Any:
    if given == wanted:
        return value
    empty, number = ir.Constant(context.get_value_type(wanted), None), context.cast(builder, value, given, wanted.dtype)
    return _shuffle(builder, builder.insert_element(empty, number, ir.IntType(32)(0)), empty, [0] * LANES)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"{name}.v{LANES}{values[0].type.element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _define(operation: Any) -> None:
    def result(first, second):  # type: ignore[no-untyped-def]
        if not (isinstance(first, _Register) and (second == first or isinstance(second, types.Number))):
            return None
        return _Register(types.boolean) if operation in COMPARISONS else first

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, floats = signature.args[0], isinstance(signature.args[0].dtype, types.Float)
        first, second = values[0], _spread(context, builder, values[1], signature.args[1], kind)
        name = COMPARISONS.get(operation) or OPERATIONS[operation][floats]
        if name in COMPARISONS.values():
            holds = (builder.fcmp_ordered if floats else builder.icmp_unsigned)(name, first, second)
            return holds if operation in COMPARISONS else builder.select(holds, first, second)
        return _call(builder, name, first.type, first, second) if "." in name else getattr(builder, name)(first, second)

    type_callable(operation)(lambda _: result)
    for second in (_Register, types.Number):
        lower_builtin(operation, _Register, second)(generate)


for _operation in [*COMPARISONS, *OPERATIONS]:
    _define(_operation)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return the address of an array's element. Where Numba checks bounds, the last lane must be in the same row."""
    (kind, index), array = signature.args[:2], context.make_array(signature.args[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True) if kind.ndim > 1 else [(values[1], index)]
    indices = [context.cast(builder, value, given, types.intp) for value, given in parts]
    last = [*indices[:-1], builder.add(indices[-1], indices[-1].type(LANES - 1))]
    for place in (last, indices):
        pointer = cgutils.get_item_pointer(context, builder, kind, array, place, boundscheck=context.enable_boundscheck)
    return builder.bitcast(pointer, context.get_value_type(_Register(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return _Register(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, register: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, index, _Register(array.dtype)), generate


@intrinsic
def convert(_: Any, value: Any, dtype: Any) -> Any:
    wanted = _Register(dtype.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if not isinstance(value, _Register):
            return _spread(context, builder, values[0], value, wanted)
        widen = builder.uitofp if isinstance(wanted.dtype, types.Float) else builder.zext
        return widen(values[0], context.get_value_type(wanted))

    return wanted(value, dtype), generate


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    kind = chosen if isinstance(chosen, _Register) else other

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_spread(context, builder, value, given, kind) for value, given in pairs))

    return kind(condition, chosen, other), generate


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        halves = [_shuffle(builder, values[0], values[1], half) for half in (order[:LANES], order[LANES:])]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(first, 2)(first, second), generate


@intrinsic
def count_ones(_: Any, register: Any) -> Any:
    return register(register), lambda _, builder, __, values: _call(builder, "llvm.ctpop", values[0].type, *values)


@intrinsic
def add_lanes(_: Any, register: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        wide = builder.zext(values[0], ir.VectorType(ir.IntType(32), LANES))
        return _call(builder, "llvm.vector.reduce.add", wide.type.element, wide)

    return types.uint32(register), generate


@intrinsic
def as_bits(_: Any, truths: Any) -> Any:
    return types.int64(truths), lambda _, builder, __, values: builder.bitcast(values[0], ir.IntType(LANES))
