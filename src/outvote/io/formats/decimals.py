"""Lines of decimal numbers as float64, correctly rounded (Clinger 1990; Lemire 2021).

The few cells that 64 bits do not decide, and those that are no plain number, are listed for Python to read.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import count_bits, float_from_bits, kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, I64_1D, I64_2D, U8_1D, U64_1D, ReadOnly

TAB, NEWLINE, RETURN, SPACE, QUOTE, PLUS, MINUS, ZERO, LETTER_A, LETTER_E, LETTER_N = b'\t\n\r "+-0aen'
LOWER_CASE = 32  # the bit that makes a letter so
MOST_DIGITS = 19  # that fit in 64 bits
EXACT_POWER = 22  # of ten, the highest that a float holds exactly
LARGEST_POWER = 64  # of ten, up or down. No unit of measurement gives more.


class Powers(NamedTuple):
    """These are the exact powers of ten, and the leading 64 bits of each with the power of two that goes with them."""

    exact: F64_1D
    leading: U64_1D
    twos: I64_1D


def _powers() -> Powers:
    shift = 8 * LARGEST_POWER
    scaled = [(10**power << shift) // 10**LARGEST_POWER for power in range(2 * LARGEST_POWER + 1)]
    twos = [each.bit_length() - 64 for each in scaled]
    leading = np.array([each >> two for each, two in zip(scaled, twos, strict=True)], np.uint64)
    return Powers(np.array([float(10**power) for power in range(EXACT_POWER + 1)]), leading, np.array(twos) - shift)


POWERS = _powers()


@kernel
def read_lines(
    text: ReadOnly[U8_1D], delimiter: int, mark: int, places: I64_1D, powers: Powers, values: F64_2D, unread: I64_2D
) -> tuple[int, int]:
    """Put each line's cells into the columns of `values` that `places` names, but skip those whose place is -1.

    The text ends with a newline, and a space as `delimiter` stands for any white space. Return the number of rows, or
    -1 if a line has too many or too few cells, and the number of cells in `unread`: their row, place, start and end.
    """
    at = row = left = 0
    while at < len(text):
        at = _after_blanks(text, at, delimiter)
        if _ends_line(_byte(text, at)):
            at += 1
            continue
        if row == len(values):
            return -1, 0
        for column in range(len(places)):
            start, place, is_quoted = at, places[column], _byte(text, at) == QUOTE
            value, at, is_read = _number(text, at + is_quoted, mark, powers)
            if is_quoted and is_read:
                is_read = _byte(text, at) == QUOTE
                at += is_read
            if not is_read or not _ends_cell(_byte(text, at), delimiter):
                at, is_read = _end_of_cell(text, start, delimiter), False
            if at == len(text):  # a quote is never closed
                return -1, 0
            if place >= 0:
                values[row, place] = value
                if not is_read:
                    unread[left, 0], unread[left, 1], unread[left, 2], unread[left, 3] = row, place, start, at
                    left += 1
            if delimiter == SPACE:
                at = _after_blanks(text, at, delimiter)
            if _ends_line(_byte(text, at)) != (column == len(places) - 1):
                return -1, 0
            if delimiter != SPACE and column < len(places) - 1:
                at = _after_blanks(text, at + 1, delimiter)
        at, row = at + 1, row + 1
    return row, left


@subkernel
def _byte(text: U8_1D, at: int) -> Any:
    """An unsigned index needs no test for its sign."""
    return np.int64(text[np.uint64(at)])


@subkernel
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@subkernel
def _ends_cell(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | _ends_line(byte) | (byte == TAB) & (delimiter == SPACE)


@subkernel
def _after_blanks(text: U8_1D, at: int, delimiter: int) -> int:
    while (_byte(text, at) == SPACE) | (_byte(text, at) == TAB) & (delimiter == SPACE):
        at += 1
    return at


@subkernel
def _end_of_cell(text: U8_1D, at: int, delimiter: int) -> int:
    while at < len(text) and _byte(text, at) == QUOTE:  # a doubled quote opens again
        at += 1
        while at < len(text) and _byte(text, at) != QUOTE:
            at += 1
        at = min(at + 1, len(text))
    while at < len(text) and not _ends_cell(_byte(text, at), delimiter):
        at += 1
    return at


@subkernel
def _digits(text: U8_1D, at: int, whole: int) -> tuple[int, int]:
    while 0 <= _byte(text, at) - ZERO <= 9:
        shifted: Any = np.int64(np.uint64(whole) * np.uint64(10) + np.uint64(_byte(text, at) - ZERO))  # may wrap round
        whole, at = shifted, at + 1
    return whole, at


@subkernel
def _number(text: U8_1D, at: int, mark: int, powers: Powers) -> tuple[float, int, bool]:
    """Return the number that begins here, where it ends, and whether it is sure."""
    sign = -1.0 if _byte(text, at) == MINUS else 1.0
    start = at + ((_byte(text, at) == MINUS) | (_byte(text, at) == PLUS))
    whole, at = _digits(text, start, 0)
    count, power = at - start, 0
    if _byte(text, at) == mark:
        whole, end = _digits(text, at + 1, whole)
        count, power, at = count + end - at - 1, at + 1 - end, end
    if count == 0:
        return math.nan, at + 3, at == start and _is_nan(text, at)
    if _byte(text, at) | LOWER_CASE == LETTER_E:
        first = at + 1 + ((_byte(text, at + 1) == MINUS) | (_byte(text, at + 1) == PLUS))
        exponent, end = _digits(text, first, 0)
        if not 0 < end - first <= 3:
            return math.nan, at, False
        power, at = power - exponent if _byte(text, at + 1) == MINUS else power + exponent, end
    while count > MOST_DIGITS and (_byte(text, start) == ZERO or _byte(text, start) == mark):
        count, start = count - (_byte(text, start) == ZERO), start + 1
    if count > MOST_DIGITS or abs(power) > LARGEST_POWER:
        return math.nan, at, False
    if 0 <= whole <= 2**53 and -EXACT_POWER <= power <= 0:  # both are exact, so the quotient is rounded once
        return sign * (whole / powers.exact[-power]), at, True
    value = _rounded(np.uint64(whole), powers.leading[power + LARGEST_POWER], powers.twos[power + LARGEST_POWER])
    return sign * value, at, value == value


@subkernel
def _is_nan(text: U8_1D, at: int) -> bool:
    """Depth cameras write millions of these."""
    return (
        _byte(text, at) | LOWER_CASE == LETTER_N
        and _byte(text, at + 1) | LOWER_CASE == LETTER_A
        and _byte(text, at + 2) | LOWER_CASE == LETTER_N
    )


@subkernel
def _rounded(whole: np.uint64, leading: np.uint64, twos: int) -> float:
    """Return whole * leading * 2**twos, or NaN if the bits that `leading` lacks could change its rounding."""
    if whole == 0:
        return 0.0
    below = whole
    for step in range(6):
        below |= below >> np.uint64(1 << step)
    zeros = count_bits(~below)
    product = _high_half(whole << np.uint64(zeros), leading)  # less than 2 below the truth
    spare = 10 + np.int64(product >> np.uint64(63))  # bits beyond a float's 53
    rest, half = np.int64(product) & ((1 << spare) - 1), 1 << (spare - 1)
    if half - 1 <= rest <= half:
        return math.nan
    mantissa = np.int64(product >> np.uint64(spare)) + (rest > half)
    return mantissa * float_from_bits((1023 + 64 + twos + spare - zeros) << 52)


@subkernel
def _high_half(first: np.uint64, second: np.uint64) -> np.uint64:
    """Return the upper 64 bits of a product."""
    half, mask = np.uint64(32), np.uint64(2**32 - 1)
    middle = (first >> half) * (second & mask) + ((first & mask) * (second & mask) >> half)
    other = (first & mask) * (second >> half) + (middle & mask)
    return (first >> half) * (second >> half) + (middle >> half) + (other >> half)
