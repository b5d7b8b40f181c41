"""Strokes that another has cut in two, by a longer gap than a segment grows across."""

from typing import Any

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, I64_1D
from outvote.hough.edgels.evidence import BAND
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.lines.bands import HIGH, LOW

# Pixels beyond the flank of a stroke, at which the operator already turns the edges of another away.
JUNCTION = 3.0
# The longest strokes, across which others are joined. Each takes a pass over all, and a large photo has thousands.
MOST_CROSSING = 200


@stage
def bridge_crossings(table: F64_2D, order: I64_1D, flanks: F64_1D, owners: I64_1D) -> None:
    """Join the strokes that end on opposite flanks of another and run on in one line. One becomes the other's owner.

    `flanks` say how far aside of a stroke its background begins, and are 0 for plain edges. `order`, longest first,
    is overwritten.
    """
    count = 0
    for index in order:  # only the strokes are kept
        order[count], count = index, count + (flanks[index] > 0)
    for crossing in order[: min(count, MOST_CROSSING)]:
        wide, reach = table[crossing], flanks[crossing] + JUNCTION
        for place in range(count if _stands(owners, crossing) else 0):
            near, far = _ends_from(table[order[place]], wide)
            for other in order[place + 1 : count if _abuts(near, far, wide, reach) else 0]:
                index, (facing, beyond) = order[place], _ends_from(table[other], wide)
                is_opposite = far.imag * beyond.imag < 0 and _abuts(facing, beyond, wide, reach)
                if (
                    is_opposite
                    and _stands(owners, index)
                    and _stands(owners, other)
                    and _is_straight(far, near, facing, beyond)
                ):
                    _span(table[index], _in_image(far, wide), _in_image(beyond, wide))
                    owners[index] = owners[other] = index
                    for each in range(len(owners)):
                        owners[each] = index if owners[each] == other else owners[each]
                    break


@subkernel
def _stands(owners: Any, index: int) -> bool:
    return owners[index] < 0 or owners[index] == index


@subkernel
def _ends_from(row: Any, wide: Any) -> tuple[complex, complex]:
    """A segment's ends, the nearer first: how far along a wide stroke they lie, and how far aside of it."""
    turn, way = complex(-wide[NORMAL_Y], -wide[NORMAL_X]), complex(-row[NORMAL_Y], row[NORMAL_X])
    middle = complex(row[X] - wide[X], row[Y] - wide[Y])
    first, second = (middle + row[LOW] * way) * turn, (middle + row[HIGH] * way) * turn
    return (first, second) if abs(first.imag) < abs(second.imag) else (second, first)


@subkernel
def _in_image(place: complex, wide: Any) -> complex:
    return complex(wide[X], wide[Y]) + place * complex(-wide[NORMAL_Y], wide[NORMAL_X])


@subkernel
def _abuts(near: complex, far: complex, wide: Any, reach: float) -> bool:
    return abs(near.imag) < reach < abs(far.imag) and wide[LOW] - reach < near.real < wide[HIGH] + reach


@subkernel
def _is_straight(start: complex, first: complex, second: complex, end: complex) -> bool:
    turn = (end - start).conjugate() / abs(end - start)
    return max(abs(((first - start) * turn).imag), abs(((second - start) * turn).imag)) < BAND


@subkernel
def _span(row: Any, start: complex, end: complex) -> None:
    middle, length = (start + end) / 2, abs(end - start)
    row[X], row[Y], row[LOW], row[HIGH] = middle.real, middle.imag, -length / 2, length / 2
    row[NORMAL_X], row[NORMAL_Y] = (end - start).imag / length, -(end - start).real / length
