from typing import NamedTuple

import numpy as np
import pytest

from outvote._jit import kernel, stage
from outvote._jit.signatures import F32_1D, F64_1D, F64_2D, U8_1D, Given, ReadOnly, signatures_of


class Scaled(NamedTuple):
    values: F64_1D
    factor: float


@stage
def first(values: ReadOnly[F32_1D] | U8_1D, offset: float) -> float:
    return values[0] + offset


@kernel
def first_twice(values: F32_1D) -> float:
    return first(values, 0) + first(values, 0.5)


@kernel
def corner(table: Given[F64_2D], place: tuple[int, int], scaled: Scaled) -> float:
    return table[place] + scaled.values[0] * scaled.factor


def test_a_kernel_is_compiled_for_its_declared_types_alone():
    assert first_twice(np.float32([2])) == 4.5
    assert first(np.uint8([3]), 1) == 4
    assert len(first.signatures) == 2
    for wrong in (np.zeros(2), np.zeros((2, 2), np.float32), np.zeros(4, np.float32)[::2]):
        with pytest.raises(TypeError):
            first(wrong, 1.0)


def test_a_given_array_may_have_any_layout():
    table = np.arange(6.0).reshape(2, 3)
    frozen = np.broadcast_to(table, table.shape)
    for same in (table, np.asfortranarray(table), frozen, np.repeat(table, 2, axis=1)[:, ::2]):
        assert corner(same, (1, 2), Scaled(np.ones(1), 2.0)) == 7
    assert len(corner.signatures) == 1


def test_a_bare_array_declares_nothing():
    def vague(values: np.ndarray) -> None: ...

    with pytest.raises(TypeError, match="vague"):
        signatures_of(vague)
