"""This module generates the code for `_jit.intrinsics`."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

WORD = ir.IntType(64)


def _evaluate(_, address, known, vectors, vector_count, table, count, outputs, sums):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def flatten(kind: Any, value: Any) -> list[Any]:
            if not isinstance(kind, types.Array):
                return [context.cast(builder, value, kind, types.int64)]
            array = context.make_array(kind)(context, builder, value)
            return [builder.ptrtoint(array.data, WORD), cgutils.unpack_tuple(builder, array.strides)[0]]

        target, *words = [word for pair in zip(signature.args, values, strict=True) for word in flatten(*pair)]
        function = ir.FunctionType(ir.VoidType(), [WORD] * len(words))
        builder.call(builder.inttoptr(target, function.as_pointer()), words)

    return types.void(address, known, vectors, vector_count, table, count, outputs, sums), generate


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


evaluate: Any = intrinsic(_evaluate)
float_bits: Any = intrinsic(lambda _, value: (types.int64(types.float64), _reinterpret))
float_from_bits: Any = intrinsic(lambda _, bits: (types.float64(types.int64), _reinterpret))
count_bits: Any = intrinsic(lambda _, whole: (whole(whole), lambda _, builder, __, values: builder.ctpop(values[0])))
