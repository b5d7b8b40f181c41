"""This module lowers expressions to LLVM IR: one loop over a table's columns, a SIMD register at a time.

The IR has typed pointers and no `splat`, so that LLVM reads it from version 14 on.
"""

import struct
from collections.abc import Mapping, Sequence

import numpy as np

from outvote._jit.expression import Expression, Scalar, in_order

# Columns are taken in blocks of this many bytes on every target, so that all of them read and write the same padding.
BLOCK_BYTES = 64

_INSTRUCTIONS = {
    "add": "fadd contract {T} {0}, {1}",
    "subtract": "fsub contract {T} {0}, {1}",
    "multiply": "fmul contract {T} {0}, {1}",
    "divide": "fdiv {T} {0}, {1}",
    "negate": "fneg {T} {0}",
    "abs": "call {T} @llvm.fabs.{suffix}({T} {0})",
    "sqrt": "call {T} @llvm.sqrt.{suffix}({T} {0})",
    "less": "fcmp olt {T} {0}, {1}",
    "at_most": "fcmp ole {T} {0}, {1}",
    "and": "and {B} {0}, {1}",
    "or": "or {B} {0}, {1}",
    "where": "select {B} {0}, {T} {1}, {T} {2}",
}
_CONDITIONS = ("less", "at_most", "and", "or")

# log2(1 + x) = x + x (1 - x) p(x) on [0, 1]: exact at both ends, so it is continuous across octaves.
_LOG2_CORRECTION = (-0.0440046898, 0.1463143385, -0.2660298771, 0.4417403029)

# The arguments are those of `intrinsics.evaluate`: each array is an address and a stride in bytes.
# Tuning for no particular processor makes the five-point solver a little faster than a target's own.
_TEMPLATE = """
define void @SYMBOL(double* %known, i64 %unused, i8* %vectors, i64 %vector_stride, i64 %vector_count, i8* %table,
        i64 %table_stride, i64 %count, i8* %outputs, i64 %output_stride, i8* %sums, i64 %sum_stride) #0 {{
entry:
{slots}
  %overshot = add i64 %count, {block_end}
  %padded = and i64 %overshot, -{block}
  br label %next_vector
next_vector:
  %v = phi i64 [0, %entry], [%v_after, %finish]
  %any_vector = icmp slt i64 %v, %vector_count
  br i1 %any_vector, label %prepare, label %done
prepare:
  %vector_offset = mul i64 %v, %vector_stride
  %vector_bytes = getelementptr i8, i8* %vectors, i64 %vector_offset
  %vector = bitcast i8* %vector_bytes to double*
  %output_offset = mul i64 %v, %output_stride
  %output = getelementptr i8, i8* %outputs, i64 %output_offset
  %sum_offset = mul i64 %v, %sum_stride
  %total_bytes = getelementptr i8, i8* %sums, i64 %sum_offset
  %totals = bitcast i8* %total_bytes to double*
{prepare}
  br label %next_columns
next_columns:
  %i = phi i64 [0, %prepare], [%i_after, %advance]
  %any_column = icmp slt i64 %i, %padded
  br i1 %any_column, label %columns, label %finish
columns:
{columns}
  br label %advance
advance:
  %i_after = add i64 %i, {lanes}
  br label %next_columns
finish:
{finish}
  %v_after = add i64 %v, 1
  br label %next_vector
done:
  ret void
}}
attributes #0 = {{ nounwind "tune-cpu"="generic" }}
declare double @llvm.fabs.f64(double)
declare double @llvm.sqrt.f64(double)
declare {T} @llvm.fabs.{suffix}({T})
declare {T} @llvm.sqrt.{suffix}({T})
declare {element} @llvm.vector.reduce.fadd.{suffix}({element}, {T})
"""


def lower(rows: Mapping[int, Scalar], sums: Sequence[Scalar], dtype: type, narrowing: bool) -> str:
    """Return IR for `specialize`, which writes `rows` and adds up `sums`. If `narrowing`, it reads doubles."""
    return _Writer(dtype, narrowing).function(rows, sums)


def specialize(text: str, symbol: str, register_bytes: int) -> str:
    """Give the function its name, and its registers their width."""
    floats, doubles = str(register_bytes // 4), str(register_bytes // 8)
    return text.replace("SYMBOL", symbol).replace("LANES32", floats).replace("LANES64", doubles)


class _Writer:
    """The writer puts what is the same for all columns before the loop, as doubles, and the rest inside it."""

    def __init__(self, dtype: type, narrowing: bool) -> None:
        self.dtype, self.bits, self.narrowing = dtype, 8 * np.dtype(dtype).itemsize, narrowing
        self.lanes, self.block = f"LANES{self.bits}", 8 * BLOCK_BYTES // self.bits
        self.element = "float" if self.bits == 32 else "double"
        self.register = f"<{self.lanes} x {self.element}>"
        self.types = {"T": self.register, "B": f"<{self.lanes} x i1>", "suffix": f"v{self.lanes}f{self.bits}"}
        self.parts: dict[str, list[str]] = {"slots": [], "prepare": [], "columns": [], "finish": []}
        self.shared: dict[Expression, str] = {}
        self.varying: dict[Expression, str] = {}
        self.loop_slots: dict[Expression, list[str]] = {}

    def function(self, rows: Mapping[int, Scalar], sums: Sequence[Scalar]) -> str:
        waiting: dict[Expression, None] = {}  # the bodies of loops not yet reached
        for node in in_order([*rows.values(), *sums]):
            if node.operation == "loop":
                self.loop(node, list(waiting))
                waiting.clear()
            elif node.operation == "carried" or any(operand in waiting for operand in node.operands):
                waiting[node] = None
            else:
                self.compute(node)
        for row, value in rows.items():
            self.store("columns", self.spread(value), self.cell("output", row, self.element))
        for index, value in enumerate(sums):
            self.accumulate(index, value)
        parts = {name: "\n".join(lines) for name, lines in self.parts.items()}
        sizes = {"lanes": self.lanes, "block": self.block, "block_end": self.block - 1}
        return _TEMPLATE.format(**sizes, element=self.element, **self.types, **parts)

    def emit(self, part: str, instruction: str) -> str:
        name = f"%{part}{len(self.parts[part])}"
        self.parts[part].append(f"  {name} = {instruction}")
        return name

    def load(self, part: str, address: str) -> str:
        return self.emit(part, f"load {self.register}, {self.register}* {address}, align 4")

    def store(self, part: str, value: str, address: str) -> None:
        self.parts[part].append(f"  store {self.register} {value}, {self.register}* {address}, align 4")

    def slot(self, part: str, value: Scalar) -> str:
        address = self.emit("slots", f"alloca {self.register}")
        self.store(part, self.spread(value), address)
        return address

    def cell(self, table: str, row: int, element: str) -> str:
        offset = self.emit("prepare", f"mul i64 %{table}_stride, {row}")
        start = self.emit("prepare", f"getelementptr i8, i8* %{table}, i64 {offset}")
        start = self.emit("prepare", f"bitcast i8* {start} to {element}*")
        first = self.emit("columns", f"getelementptr {element}, {element}* {start}, i64 %i")
        return self.emit("columns", f"bitcast {element}* {first} to <{self.lanes} x {element}>*")

    def spread(self, value: Scalar) -> str:
        """Return a register with `value` in every lane."""
        if isinstance(value, bool | np.bool_):
            return self.broadcast("i1", int(value))
        if not isinstance(value, Expression):
            return self.broadcast(self.element, _literal(self.dtype(value)))
        if value not in self.varying:
            name, element = self.shared[value], "i1" if value.operation in _CONDITIONS else self.element
            if element == "float":
                name = self.emit("prepare", f"fptrunc double {name} to float")
            self.varying[value] = self.broadcast(element, name)
        return self.varying[value]

    def broadcast(self, element: str, scalar: str | int) -> str:
        kind = f"<{self.lanes} x {element}>"
        first = self.emit("prepare", f"insertelement {kind} poison, {element} {scalar}, i64 0")
        return self.emit(
            "prepare", f"shufflevector {kind} {first}, {kind} poison, <{self.lanes} x i32> zeroinitializer"
        )

    def compute(self, node: Expression) -> None:
        if node.operation in ("known", "vector"):
            address = self.emit("prepare", f"getelementptr double, double* %{node.operation}, i64 {node.detail}")
            self.shared[node] = self.emit("prepare", f"load double, double* {address}")
        elif node.operation in ("table", "output") and self.narrowing:
            doubles = f"<{self.lanes} x double>"
            cell = self.cell(node.operation, node.detail, "double")
            wide = self.emit("columns", f"load {doubles}, {doubles}* {cell}, align 8")
            self.varying[node] = self.emit("columns", f"fptrunc {doubles} {wide} to {self.register}")
        elif node.operation in ("table", "output"):
            self.varying[node] = self.load("columns", self.cell(node.operation, node.detail, self.element))
        elif node.operation == "result":
            self.varying[node] = self.load("columns", self.loop_slots[node.operands[0]][node.detail])
        elif node.operation == "log2":
            self.varying[node] = self.logarithm(self.spread(node.operands[0]))
        elif all(operand in self.shared or not isinstance(operand, Expression) for operand in node.operands):
            names = [self.shared.get(operand) or _literal(operand) for operand in node.operands]
            instruction = _INSTRUCTIONS[node.operation].format(*names, T="double", B="i1", suffix="f64")
            self.shared[node] = self.emit("prepare", instruction)
        else:
            self.varying[node] = self.operate(node.operation, *map(self.spread, node.operands))

    def operate(self, operation: str, *names: str) -> str:
        return self.emit("columns", _INSTRUCTIONS[operation].format(*names, **self.types))

    def logarithm(self, name: str) -> str:
        """Read the exponent from the float's bits, and approximate the mantissa's share."""
        word, digits = f"i{self.bits}", int(np.finfo(self.dtype).nmant)
        words, bias = f"<{self.lanes} x {word}>", int(np.finfo(self.dtype).maxexp) - 1
        bits = self.emit("columns", f"bitcast {self.register} {name} to {words}")
        biased = self.emit("columns", f"lshr {words} {bits}, {self.broadcast(word, digits)}")
        exponent = self.emit("columns", f"sub {words} {biased}, {self.broadcast(word, bias)}")
        whole = self.emit("columns", f"sitofp {words} {exponent} to {self.register}")
        fraction = self.emit("columns", f"and {words} {bits}, {self.broadcast(word, (1 << digits) - 1)}")
        mantissa = self.emit("columns", f"or {words} {fraction}, {self.broadcast(word, bias << digits)}")
        from_one = self.emit("columns", f"bitcast {words} {mantissa} to {self.register}")
        x = self.operate("subtract", from_one, self.spread(1.0))
        correction = self.spread(_LOG2_CORRECTION[0])
        for coefficient in _LOG2_CORRECTION[1:]:
            correction = self.operate("add", self.operate("multiply", correction, x), self.spread(coefficient))
        arch = self.operate("subtract", x, self.operate("multiply", x, x))
        return self.operate("add", self.operate("add", whole, x), self.operate("multiply", arch, correction))

    def loop(self, node: Expression, body: list[Expression]) -> None:
        (times, carried), lines = node.detail, self.parts["columns"]
        slots = self.loop_slots[node] = [self.slot("columns", value) for value in node.operands[: len(carried)]]
        label, counter = f"loop{len(lines)}", self.emit("slots", "alloca i64")
        lines += [f"  store i64 {times}, i64* {counter}", f"  br label %{label}", f"{label}:"]
        self.varying |= {value: self.load("columns", slot) for value, slot in zip(carried, slots, strict=True)}
        for inner in body:
            if inner.operation != "carried":
                self.compute(inner)
        for value, slot in zip(node.operands[len(carried) :], slots, strict=True):
            self.store("columns", self.spread(value), slot)
        left = self.emit("columns", f"sub i64 {self.emit('columns', f'load volatile i64, i64* {counter}')}, 1")
        again = self.emit("columns", f"icmp sgt i64 {left}, 0")
        lines += [f"  store i64 {left}, i64* {counter}", f"  br i1 {again}, label %{label}, label %after_{label}"]
        lines += [f"after_{label}:"]

    def accumulate(self, index: int, value: Scalar) -> None:
        slot = self.slot("prepare", 0.0)
        total = self.load("columns", slot)
        while isinstance(value, Expression) and value.operation == "add":  # term by term, each product is fused
            value, term = value.operands
            total = self.operate("add", total, self.spread(term))
        self.store("columns", self.operate("add", total, self.spread(value)), slot)
        reduce = f"call reassoc {self.element} @llvm.vector.reduce.fadd.{self.types['suffix']}"
        total = self.emit("finish", f"{reduce}({self.element} -0.0, {self.register} {self.load('finish', slot)})")
        if self.element == "float":
            total = self.emit("finish", f"fpext float {total} to double")
        address = self.emit("finish", f"getelementptr double, double* %totals, i64 {index}")
        self.parts["finish"].append(f"  store double {total}, double* {address}")


def _literal(value: float) -> str:
    return str(int(value)) if isinstance(value, bool | np.bool_) else "0x" + struct.pack(">d", value).hex()
