"""This module differentiates expressions in reverse mode, so that no model writes a Jacobian by hand."""

import math
from collections.abc import Callable, Sequence

from outvote._jit.expression import Expression, Scalar, apply, in_order, where

# For each operation: given its result's sensitivity, the result and the operands, each operand's sensitivity.
_CHAIN_RULES: dict[str, Callable[..., tuple[Scalar, ...]]] = {
    "add": lambda d, _, a, b: (d, d),
    "subtract": lambda d, _, a, b: (d, -d),
    "multiply": lambda d, _, a, b: (d * b, d * a),
    "divide": lambda d, quotient, a, b: (d * (1 / b), -(d * (1 / b)) * quotient),
    "negate": lambda d, _, a: (-d,),
    "abs": lambda d, _, a: (where(a < 0, -d, d),),
    "sqrt": lambda d, root, a: (0.5 * d * (1 / root),),
    "log2": lambda d, _, a: (d / math.log(2) / a,),
    "where": lambda d, _, condition, a, b: (0.0, where(condition, d, 0.0), where(condition, 0.0, d)),
}


def gradient(result: Scalar, variables: Sequence[Expression]) -> list[Scalar]:
    """Return the derivative of `result` by each of `variables`, which count as independent."""
    ends = set(variables)
    affected, path = set(ends), []
    for node in in_order([result]):
        if node not in ends and any(operand in affected for operand in node.operands):
            affected.add(node)
            path.append(node)
    sensitivity: dict[Expression, Scalar] = {result: 1.0}
    for node in reversed(path):
        if isinstance(incoming := sensitivity.get(node, 0.0), Expression) or incoming != 0:
            shares = _CHAIN_RULES[node.operation](incoming, node, *node.operands)
            for operand, share in zip(node.operands, shares, strict=True):
                if operand in affected:
                    sensitivity[operand] = sensitivity.get(operand, 0.0) + share
    return [sensitivity.get(variable, 0.0) for variable in variables]


def at_zero(results: Sequence[Scalar], variables: Sequence[Expression]) -> list[Scalar]:
    """Return `results`, simplified for the case that all `variables` are zero."""
    replaced: dict[Expression, Scalar] = dict.fromkeys(variables, 0.0)
    for node in in_order(results):
        if any(operand in replaced for operand in node.operands):
            replaced[node] = apply(node.operation, *(replaced.get(operand, operand) for operand in node.operands))
    return [replaced.get(result, result) for result in results]
