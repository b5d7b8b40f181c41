"""This module compiles traced arithmetic, and calls it from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from outvote._jit import store
from outvote._jit.expression import Expression, Scalar
from outvote._jit.intrinsics import evaluate
from outvote._jit.kernels import kernel
from outvote._jit.libraries import Packed
from outvote._jit.lowering import SYMBOL, lower
from outvote._jit.signatures import F64_1D, F64_2D, U8_2D

_libraries: dict[str, Any] = {}


class Variables:
    """These methods give the inputs of a formula, as arrays of expressions."""

    @staticmethod
    def known(count: int, start: int = 0) -> np.ndarray:
        """Return entries of `known`, which stay the same throughout a call."""
        return _variables("known", count, start)

    @staticmethod
    def vector(count: int, start: int = 0) -> np.ndarray:
        """Return entries of the current row of `vectors`, which is usually a model."""
        return _variables("vector", count, start)

    @staticmethod
    def column(count: int, start: int = 0) -> np.ndarray:
        """Return entries of the current column of `table`, which is a point or a sample."""
        return _variables("table", count, start)

    @staticmethod
    def output(count: int, start: int = 0) -> np.ndarray:
        """Return entries of the current column of the output, as an earlier formula left them."""
        return _variables("output", count, start)


def _variables(kind: str, count: int, start: int) -> np.ndarray:
    return np.array([Expression(kind, detail=start + index) for index in range(count)], dtype=object)


class Formula:
    """A formula is machine code that, for every column of a table, writes `rows` of an output and adds to `sums`.

    `known`, `vectors` and `sums` are float64; the table and the output have `dtype`. Each further vector
    writes one row lower in both. Columns are taken 64 bytes at a time, so both tables need room up to a multiple
    of 16 columns. Kernels run it by `evaluate(formula.address, ...)`; Python calls the object.
    With `narrowing`, a float32 formula reads float64 tables.
    """

    def __init__(
        self, rows: Mapping[int, Scalar], sums: Sequence[Scalar] = (), dtype: type = np.float64, narrowing: bool = False
    ) -> None:
        text = lower(rows, sums, dtype, narrowing)
        self.key, self.dtype = store.key_of(text), dtype
        self.row_count, self.sum_count = max(rows, default=-1) + 1, len(sums)
        self.address: int = _address(self.key, text)

    @classmethod
    def remembered(cls, description: str, trace: Callable[[], "Formula"]) -> "Formula":
        """Return what `trace` gives, cached on disk. The `description` must change whenever that result would."""
        key, formula = store.key_of(description), cls.__new__(cls)
        if fields := store.load(key):
            vars(formula).update(fields, address=_address(fields["key"], None))
        if not (fields and formula.address):
            store.save(key, vars(formula := trace()))
        return formula

    def __call__(self, table: np.ndarray, vectors: Any = (), known: Any = ()) -> np.ndarray:
        """Return the output rows for the columns of `table`, which may have any size."""
        count, vectors = table.shape[1], np.array(vectors, dtype=float, ndmin=2, order="C")
        padded = np.full((len(table), -(-count // 16) * 16), np.nan, self.dtype)
        padded[:, :count] = table
        outputs = np.empty((self.row_count + len(vectors) - 1, padded.shape[1]), self.dtype)
        _run(
            self.address,
            np.array(known, dtype=float),
            vectors,
            padded.view(np.uint8),
            padded.shape[1],
            outputs.view(np.uint8),
            np.empty(self.sum_count + len(vectors)),
        )
        return outputs[:, :count]


@kernel
def _run(address: int, known: F64_1D, vectors: F64_2D, table: U8_2D, count: int, outputs: U8_2D, sums: F64_1D) -> None:
    """Run a formula. The tables come as bytes, since only the formula knows their type."""
    evaluate(address, known, vectors, len(vectors), table, count, outputs, sums)


@global_compiler_lock
def _address(key: str, text: str | None) -> int:
    """Return the address of the code with this key, loaded or else compiled from `text`, or zero with neither."""
    if key not in _libraries:
        if code := store.load(key):
            _libraries[key] = cpu_target.target_context.codegen().unserialize_library(code.without_bitcode())
        elif text is None:
            return 0
        else:
            _libraries[key] = _compile(key, text.replace(SYMBOL, f"formula_{key}"))
    return _libraries[key].get_pointer_to_function(f"formula_{key}")


def _compile(key: str, text: str) -> Any:
    generator = cpu_target.target_context.codegen()
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = binding.get_process_triple(), str(generator.target_data)
    library = generator.create_library(key)
    library.enable_object_caching()
    library.add_llvm_module(module)
    library.finalize()
    store.save(key, Packed.of(library))
    return library
