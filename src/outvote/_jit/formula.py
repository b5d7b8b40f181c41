"""This module compiles traced arithmetic, and calls it from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import loader, shipped
from outvote._jit.expression import Expression, Scalar
from outvote._jit.intrinsics import evaluate
from outvote._jit.kernels import kernel
from outvote._jit.lowering import lower, specialize
from outvote._jit.signatures import F64_1D, F64_2D, U8_2D
from outvote._jit.targets import Target, host


class Recording(NamedTuple):
    """It holds what a wheel needs of the formulas that were traced: their IR by symbol, and their fields by name."""

    texts: dict[str, str]
    fields: dict[str, dict[str, Any]]


# The build of a wheel sets this. Formulas are then only recorded, and cannot run.
recording: Recording | None = None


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
        import hashlib  # here, since a wheel's formulas need no tracing

        text = lower(rows, sums, dtype, narrowing)
        self.symbol, self.dtype = "formula." + hashlib.sha256(text.encode()).hexdigest()[:32], dtype
        self.row_count, self.sum_count = max(rows, default=-1) + 1, len(sums)
        if recording:
            self.address, recording.texts[self.symbol] = 0, text
        else:
            self.address = loader.load(shipped.load(self.symbol) or _compiled(self.symbol, text))

    @classmethod
    def remembered(cls, name: str, trace: Callable[[], "Formula"], sources: Callable[[], str]) -> "Formula":
        """Return what `trace` gives, from the wheel or the cache if they have it.

        Within one version of the library, the `name` stands for one result. `sources` must notice any edit to it.
        """
        if recording:
            recording.fields[name] = vars(formula := trace())
            return formula
        if fields := shipped.load(name):
            return cls._restored(fields, shipped.load(fields["symbol"]))
        from outvote._jit import store

        key = store.key_of(f"{name} {sources()}")
        if (fields := store.load(key)) and (code := store.load(store.key_of(fields["symbol"]))):
            return cls._restored(fields, code)
        store.save(key, vars(formula := trace()))
        return formula

    @classmethod
    def _restored(cls, fields: dict[str, Any], code: loader.Code) -> "Formula":
        formula = cls.__new__(cls)
        vars(formula).update(fields, address=loader.load(code))
        return formula

    def __call__(self, table: np.ndarray, vectors: Any = (), known: Any = ()) -> np.ndarray:
        """Return the output rows for the columns of `table`, which may have any size."""
        assert self.address, "A formula cannot run while a wheel is built."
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


def generate(symbol: str, text: str, target: Target) -> loader.Code:
    """Compile a formula's IR for a target."""
    from llvmlite import binding

    from outvote._jit import codegen

    with loader.lock:
        return codegen.generate(binding.parse_assembly(specialize(text, symbol, target.register_bytes)), symbol, target)


def _compiled(symbol: str, text: str) -> loader.Code:
    from outvote._jit import store

    return store.cached(store.key_of(symbol), lambda: generate(symbol, text, host()))
