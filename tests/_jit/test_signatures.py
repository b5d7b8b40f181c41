import os
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import numpy as np
import pytest

from outvote._jit import kernel, stage
from outvote._jit.signatures import F32_1D, F64_1D, F64_2D, I64_1D, U8_1D, Given, ReadOnly, signatures_of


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


@kernel
def echo(whole: int, real: float, truth: bool, single: np.float32, unsigned: np.uint64):
    return whole, (real, truth), single, unsigned


def test_numbers_are_converted_both_ways():
    assert repr(echo(-3, 2, np.True_, 0.1, 2**64 - 1)) == repr((-3, (2.0, True), float(np.float32(0.1)), 2**64 - 1))
    assert echo(np.uint8(3), np.float32(0.5), unsigned=1.0, single=1, truth=0) == (3, (0.5, False), 1, 1)


@pytest.mark.parametrize("wrong", [None, "1", np.ones(1), (1,), 2**64, np.nan])
def test_what_is_no_whole_number_is_refused(wrong):
    with pytest.raises(TypeError, match="echo takes .int64, float64"):
        echo(wrong, 1.0, True, 1.0, 1)


@pytest.mark.parametrize(
    "rest", [(), ((1,), (np.ones(1), 1.0)), ([1, 1], (np.ones(1), 1.0)), ((1, 1), (1.0, 1.0)), ((1, 1), None)]
)
def test_a_wrong_tuple_or_number_of_arguments_is_refused(rest):
    with pytest.raises(TypeError, match="corner"):
        corner(np.ones((2, 2)), *rest)


def test_a_call_keeps_no_reference():
    table, place, scaled = np.ones((2, 2)), (1, 1), Scaled(np.ones(1), 2.5)
    corner(table, place, scaled)
    before = list(map(sys.getrefcount, (table, place, scaled, *scaled)))
    for _ in range(100):
        corner(table, place, scaled)
    assert list(map(sys.getrefcount, (table, place, scaled, *scaled))) == before


@kernel
def wait_for_answer(flags: I64_1D) -> bool:
    flags[0] = 1
    for _ in range(10**10):
        flags[flags[2]] = 1  # the compiler cannot tell where this writes, and so reads the answer again
        if flags[1]:
            return True
    return False


def test_python_runs_while_a_kernel_does():
    def answer():
        while not flags[0]:
            time.sleep(0.001)
        flags[1] = 1

    flags = np.zeros(3, np.int64)
    wait_for_answer(np.array([0, 1, 0]))
    threading.Thread(target=answer, daemon=True).start()
    assert wait_for_answer(flags)


OUT_OF_BOUNDS = """
import numpy as np
from outvote._jit import kernel, stage
from outvote._jit.signatures import F64_1D

@stage
def at(values: F64_1D, index: int) -> float:
    return values[index]

@kernel
def past_the_end(values: F64_1D) -> float:
    return at(values, len(values))

past_the_end(np.zeros(9)[:3])
"""


def test_with_bounds_checks_a_stages_error_reaches_python(tmp_path):
    pytest.importorskip("numba")
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "OUTVOTE_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", OUT_OF_BOUNDS], env=environment, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("IndexError")
