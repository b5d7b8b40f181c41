import numpy as np
import pytest

from outvote._jit import kernel
from outvote._jit.registers import LANES, add_lanes, as_bits, convert, count_ones, interleave, load, store, where
from outvote._jit.signatures import F32_1D, F32_2D, U8_1D, U8_2D


@kernel
def _arithmetic(arrays: tuple[U8_2D, U8_2D] | tuple[F32_2D, F32_2D]):
    given, results = arrays
    a, b = load(given, (0, 1)), load(given, (1, 1))
    for row, result in enumerate((a + b, a - b, min(a, b), max(a, 100), where(a < b, a * 2, 7))):
        store(results, (row, 0), result)


@kernel
def _whole_numbers(given: U8_1D, results: U8_2D, wide: F32_1D):
    a, b = load(given, 0), load(given, LANES)
    for row, result in enumerate((*interleave(a, b), count_ones(a), (a ^ b) >> 1 & (a | 3))):
        store(results, (row, 0), result)
    store(wide, 0, convert(a, np.float32) / convert(4, np.float32))
    return add_lanes(a), as_bits(a >= b)


@pytest.mark.parametrize(("kind", "least", "most"), [(np.uint8, 0, 255), (np.float32, -np.inf, np.inf)])
def test_arithmetic_is_numpys_but_for_saturation(kind, least, most):
    given, results = np.random.default_rng(0).integers(0, 256, (2, LANES + 1)).astype(kind), np.empty((5, LANES), kind)
    _arithmetic((given, results))
    a, b = given[:, 1:]
    sums = np.clip([a.astype(float) + b, a.astype(float) - b], least, most)
    assert np.array_equal(results, [*sums, np.minimum(a, b), np.maximum(a, 100), np.where(a < b, a * 2, 7)])


def test_bits_shuffles_and_conversions():
    a, b = given = np.random.default_rng(0).integers(0, 256, (2, LANES), np.uint8)
    results, wide = np.empty((4, LANES), np.uint8), np.empty(LANES, np.float32)
    total, bits = _whole_numbers(given.ravel(), results, wide)
    assert np.array_equal(results, [*given.T.reshape(2, -1), np.bitwise_count(a), (a ^ b) >> 1 & (a | 3)])
    assert np.array_equal(wide, a / 4) and total == a.sum()
    assert [bits >> lane & 1 for lane in range(LANES)] == (a >= b).tolist()
