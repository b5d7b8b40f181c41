"""A formula may be a Python function, so that a model written in NumPy runs on the same engine."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import Formula

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 12)
pending: dict[int, BaseException] = {}  # by thread


class Call(NamedTuple):
    """These are the arguments of `_jit.evaluate`: each array is an address and a stride in bytes."""

    known_at: int
    known_stride: int
    vectors_at: int
    vector_stride: int
    vector_count: int
    table_at: int
    table_stride: int
    columns: int
    outputs_at: int
    output_stride: int
    sums_at: int
    sum_stride: int

    def known(self, count: int) -> np.ndarray:
        return _view(self.known_at, 8 * count, 1, count, np.float64)[0]

    def vectors(self, size: int) -> np.ndarray:
        return _view(self.vectors_at, self.vector_stride, self.vector_count, size, np.float64)

    def table(self, rows: int, dtype: type = np.float64) -> np.ndarray:
        return _view(self.table_at, self.table_stride, rows, self.columns, dtype)

    def outputs(self, rows: int, dtype: type = np.float64) -> np.ndarray:
        """Return them with the padding that compiled formulas would fill."""
        padded = -(-self.columns // (lanes := 64 // np.dtype(dtype).itemsize)) * lanes
        return _view(self.outputs_at, self.output_stride, rows, padded, dtype)

    def sums(self, count: int) -> np.ndarray:
        return _view(self.sums_at, 8 * count, 1, count, np.float64)[0]


def _view(address: int, stride: int, rows: int, columns: int, dtype: type) -> np.ndarray:
    # The length only has to be ample, and one ctypes type serves all views.
    memory: Any = (ctypes.c_char * 2**40).from_address(address)
    return np.ndarray((rows, columns), dtype, memory, 0, (stride, np.dtype(dtype).itemsize))


class Callback(Formula):
    """It fills `rows` output rows, or `sums` sums, with what `function` returns for a `Call`.

    Compiled code would swallow an exception. So the first is kept for `raise_pending`, and until then every
    callback answers NaN at once, which ends a search.
    """

    def __init__(self, function: Callable[[Call], Any], rows: int = 0, sums: int = 0, dtype: type = np.float64) -> None:
        def run(*words: int) -> None:
            call = Call(*words)
            target = call.sums(sums)[None] if sums else call.outputs(rows + call.vector_count - 1, dtype)
            target[:] = np.nan
            if call.columns and call.vector_count and threading.get_ident() not in pending:
                try:
                    with np.errstate(all="ignore"):
                        target[:, : sums or call.columns] = function(call)
                except BaseException as error:
                    pending[threading.get_ident()] = error

        self._function = _SIGNATURE(run)
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0
        self.dtype, self.row_count, self.sum_count = dtype, rows, sums

    def __call__(self, table: np.ndarray, vectors: Any = (), known: Any = ()) -> np.ndarray:
        outputs = super().__call__(table, vectors, known)
        raise_pending()
        return outputs


def raise_pending() -> None:
    """Raise the exception, if any, that a callback met in this thread."""
    if (error := pending.pop(threading.get_ident(), None)) is not None:
        raise error
