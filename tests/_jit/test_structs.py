import numpy as np
import pytest

from outvote._jit import Struct, kernel, struct
from outvote._jit.signatures import F32_2D


@struct
class Tally(Struct):
    total: float
    is_complete: bool
    count: int


@struct
class Sheet(Struct):
    cells: F32_2D
    current: Tally
    other: Tally


@kernel
def add_up_and_switch(sheet: Sheet) -> None:
    for row in range(len(sheet.cells)):
        for column in range(sheet.cells.shape[1]):
            sheet.current.total += sheet.cells[row, column] * (row + 1)
            sheet.current.count += 1
    sheet.cells[1, 0], sheet.current.is_complete = -1, True
    sheet.current = sheet.other


def test_python_and_kernels_see_the_same_fields():
    first, second = Tally(total=0.5), Tally()
    sheet = Sheet(cells=np.float32([[1, 2, 3], [4, 5, 6]]), current=first, other=second)
    add_up_and_switch(sheet)
    assert (first.total, first.count, first.is_complete, second.is_complete) == (36.5, 6, True, False)
    assert sheet.cells[1, 0] == -1
    sheet.cells = np.ones((2, 1), np.float32)
    add_up_and_switch(sheet)
    assert (first.count, second.total, second.count) == (6, 3, 2)


@pytest.mark.parametrize("wrong", [np.zeros((2, 2)), np.zeros(2, np.float32), np.zeros((2, 4), np.float32)[:, ::2]])
def test_an_array_of_another_kind_is_refused(wrong):
    with pytest.raises(TypeError, match="cells"):
        Sheet(cells=wrong)


def test_a_struct_of_another_class_is_refused():
    with pytest.raises(TypeError):
        add_up_and_switch(Tally())
