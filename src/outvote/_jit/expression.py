"""An expression is a number that records how it was computed, so that plain arithmetic can be compiled.

Every function here also takes ordinary floats, and then simply computes the answer.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

Scalar = Any  # an Expression or a float

_serials = itertools.count()


def _operator(name: str, *, reflected: bool = False) -> Callable[["Expression", Scalar], Scalar]:
    def method(self: "Expression", other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return apply(name, other, self) if reflected else apply(name, self, other)

    return method


class Expression:
    """An expression is one operation on earlier ones. NumPy arrays of them work with `@`, `sum` and the like."""

    __slots__ = ("detail", "operands", "operation", "serial")

    def __init__(self, operation: str, operands: Sequence[Scalar] = (), detail: Any = None) -> None:
        self.operation, self.operands, self.detail, self.serial = operation, operands, detail, next(_serials)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", reflected=True)
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")

    def __neg__(self) -> Scalar:
        return apply("negate", self)

    def __abs__(self) -> Scalar:
        return apply("abs", self)

    def __pow__(self, exponent: int) -> Scalar:
        return square(self) if exponent == 2 else math.prod([self] * exponent) / math.prod([self] * -exponent)

    def __bool__(self) -> bool:
        raise TypeError("A formula runs on many points at once, so it cannot branch: use where(), & and |.")


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a / b if b else a * math.inf,
    "negate": operator.neg,
    "abs": abs,
    "sqrt": lambda a: math.sqrt(a) if a >= 0 else math.nan,
    "log2": math.log2,
    "less": operator.lt,
    "at_most": operator.le,
    "and": operator.and_,
    "or": operator.or_,
}


def _is(value: Scalar, constant: float) -> bool:
    return not isinstance(value, Expression) and value == constant


def apply(operation: str, *operands: Scalar) -> Scalar:
    """Record an operation, unless zeros and ones decide it: derivatives are full of them."""
    first, last = operands[0], operands[-1]
    if operation == "where":
        if not isinstance(first, Expression):
            return operands[1] if first else last
        return 0.0 if _is(operands[1], 0) and _is(last, 0) else Expression(operation, operands)
    if not isinstance(first, Expression) and not isinstance(last, Expression):
        return _ON_FLOATS[operation](*operands)
    if operation in ("add", "subtract") and _is(last, 0) or operation in ("multiply", "divide") and _is(last, 1):
        return first
    if operation == "add" and _is(first, 0) or operation == "multiply" and _is(first, 1):
        return last
    if operation == "multiply" and _is(last, 0) or operation in ("multiply", "divide") and _is(first, 0):
        return 0.0
    return -last if operation == "subtract" and _is(first, 0) else Expression(operation, operands)


def where(condition: Scalar, if_true: Any, if_false: Any) -> Any:
    """Choose between two scalars, or two arrays of them."""
    if isinstance(if_true, np.ndarray) or isinstance(if_false, np.ndarray):
        pairs = np.broadcast(if_true, if_false)
        return np.array([apply("where", condition, a, b) for a, b in pairs], dtype=object).reshape(pairs.shape)
    return apply("where", condition, if_true, if_false)


def sqrt(value: Scalar) -> Scalar:
    """Return the square root, or NaN below zero."""
    return apply("sqrt", value)


def log2(value: Scalar) -> Scalar:
    """Return the binary logarithm of a positive number. Compiled, it is within 3e-5."""
    return apply("log2", value)


def square(value: Scalar) -> Scalar:
    """Return the square, without computing the root in a distance of the form a / √b."""
    if isinstance(value, Expression) and value.operation == "divide":
        numerator, denominator = value.operands
        if isinstance(denominator, Expression) and denominator.operation == "sqrt":
            return numerator * numerator / denominator.operands[0]
    return value * value


def minimum(a: Scalar, b: Scalar) -> Scalar:
    """Return the smaller value, or `b` if either is NaN."""
    return where(a < b, a, b)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    """Return the larger value, or `b` if either is NaN."""
    return where(a > b, a, b)


def iterate(times: int, update: Callable[..., Iterable[Scalar]], state: Iterable[Scalar]) -> list[Scalar]:
    """Apply `state = update(*state)` several times, compiled as a loop and not unrolled.

    It is meant for solvers, since loops can be neither nested nor differentiated.
    """
    initial = list(state)
    carried = [Expression("carried") for _ in initial]
    loop = Expression("loop", [*initial, *update(*carried)], (times, carried))
    return [Expression("result", [loop], index) for index in range(len(initial))]


def in_order(results: Iterable[Scalar]) -> list[Expression]:
    """Return every expression that `results` need, each after its operands."""
    found: dict[int, Expression] = {}
    pending = list(results)
    while pending:
        node = pending.pop()
        if isinstance(node, Expression) and node.serial not in found:
            found[node.serial] = node
            pending.extend(node.operands)
    return [found[serial] for serial in sorted(found)]
