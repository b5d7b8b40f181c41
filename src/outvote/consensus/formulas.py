"""From a family's arithmetic to the machine code that the engine calls."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables
from outvote._jit.derivatives import at_zero, gradient
from outvote._jit.expression import Scalar, sqrt, square, where
from outvote.consensus import workspace
from outvote.consensus.callbacks import Callback
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data.intake import as_three
from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.searching import scoring
from outvote.consensus.summary import Layout
from outvote.consensus.workspace import COMPLETION, ERROR, FAMILY, OWN, SIMPLER, TWINNING, WEIGHT

# Added to samples, so that exact data in a special position still give a solver something to solve.
JITTER = 1e-12
TRACED_LAYERS = "numerics", "geometry", "consensus", "models"


class Compiled:
    """A family's formulas, and the `record` that tells a workspace about them."""

    def __init__(self, family: Family[Any]) -> None:
        self.family, self.width = family, family.width
        self.known_count = len(family.known(Frame(np.zeros(family.width), np.ones(family.width))))
        self.known = Variables.known(self.known_count)
        self.model, self.delta = Variables.vector(family.size), Variables.vector(family.freedoms, start=family.size)
        self.point = Variables.column(family.width)
        self.residual_column = list(family.units).index(0)
        self._check_limits()
        self._build()
        self.layout = Layout(family)
        self.widths = tuple(family.inputs.values())
        empty = [np.empty((0, width)) for width in self.widths]
        # What fills up the caller's own arrays to the three that kernels take, if those need no change.
        self.absent = as_three(empty)[len(empty) :] if family.columns(empty) is empty and len(empty) <= 3 else None
        self.knows = bool(self.known_count or (family.simpler and compiled(family.simpler).known_count))
        self.record = self._record(self.solve, family.sample_size)

    def _build(self) -> None:
        self.solve = self._formula(
            "solve", lambda: _solver(self.family.solve(self._sample(self.family.sample_size), self.known))
        )
        self.trial_errors = self._formula("trial_errors", lambda: Formula({0: self._counted_error}, dtype=np.float32))
        self.errors = self._formula("errors", lambda: Formula({ERROR: self._counted_error}))
        self.distances = self._formula("distances", lambda: Formula({ERROR: sqrt(self.error)}))
        self.step = self._formula("step", lambda: Formula(dict(enumerate(self.stepped))))
        self.normal_equations = self._formula("normal", lambda: Formula({}, self._normal_equations))
        self.quick_normal_equations = self._formula(
            "quick", lambda: Formula({}, self._normal_equations, np.float32, True)
        )

    def _formula(self, name: str, trace: Callable[[], Formula]) -> Formula:
        """Tracing takes up to 0.1 s. It is spared for this library's families, whose whole source is known."""
        if not type(self.family).__module__.startswith("outvote."):
            return trace()
        return Formula.remembered(f"{_digest_of_sources()} {self.family.key} {name}", trace)

    @cached_property
    def error(self) -> Scalar:
        """A point's squared distance."""
        return sum(square(residual) for residual in self.family.residuals(self.model, self.point, self.known))

    @cached_property
    def _counted_error(self) -> Scalar:
        return where(self.family.is_plausible(self.model, self.point, self.error, self.known), self.error, np.inf)

    @cached_property
    def stepped(self) -> np.ndarray:
        return np.ravel(self.family.step(self.model, self.delta, self.known))

    @cached_property
    def records(self) -> np.ndarray:
        """Its own settings, and those of the samplers that judge its best model; see `workspace.OWN`."""
        family, records = self.family, np.zeros(4, FAMILY)
        records[OWN] = self.record[0]
        if family.simpler is not None:
            base, sample = Variables.vector(family.simpler.size), self._sample(family.completion_size)
            complete = self._formula("complete", lambda: _solver(family.complete(base, sample, self.known)))
            records[SIMPLER] = compiled(family.simpler).record[0]
            records[COMPLETION] = self._record(complete, len(sample))[0]
        if family.twin_size:
            inliers = self._sample(family.twin_size)
            twins = self._formula("twins", lambda: _solver(family.twins(self.model, inliers, self.known)))
            records[TWINNING] = self._record(twins, len(inliers))[0]
        return records

    @cached_property
    def plain_errors(self) -> Formula:
        """`errors`, also for points that may not vote."""
        return Formula({ERROR: self.error})

    @cached_property
    def parameters_after(self) -> Formula:
        """For a family that `traces_to_model`: the parameters that users would see, a column's step from a summary."""

        def trace() -> Formula:
            parts, delta = self.layout.split(Variables.vector(self.layout.length)), Variables.column(len(self.delta))
            moved = np.ravel(self.family.step(parts.vector, delta, self.known))
            return Formula(dict(enumerate(self.family.to_model(moved, parts.frame).parameters)))

        return self._formula("parameters_after", trace)

    @cached_property
    def linearization(self) -> Formula:
        """For each residual of a point, a row with its value and then one for each of its derivatives."""
        return Formula(dict(enumerate(entry for row in self._linearize() for entry in row)))

    def _sample(self, size: int) -> np.ndarray:
        sample = Variables.column(size * self.family.width)
        return (sample + JITTER * np.sin(np.arange(1.0, len(sample) + 1) ** 2)).reshape(size, -1)

    def _linearize(self) -> list[list[Scalar]]:
        residuals = self.family.residuals(self.stepped, self.point, self.known)
        entries = [entry for value in residuals for entry in (value, *gradient(value, list(self.delta)))]
        return np.array(at_zero(entries, list(self.delta)), dtype=object).reshape(len(residuals), -1).tolist()

    @cached_property
    def _normal_equations(self) -> list[Scalar]:
        """For each freedom, its entry of Jᵀ W r and then its row of Jᵀ W J, up to the diagonal."""
        (weight,) = Variables.column(1, start=WEIGHT)
        # A weight of zero must silence even a NaN, and the padding's weights may be stale.
        counts, root = (weight > 0) & (self.point[0] < np.inf), sqrt(weight)
        rows = np.array(
            [[where(counts, entry * root, 0.0) for entry in row] for row in self._linearize()], dtype=object
        )
        return [rows[:, i] @ rows[:, j] for i in range(1, rows.shape[1]) for j in range(i + 1)]

    def _record(self, solve: Formula, sample_size: int) -> np.ndarray:
        family, record = self.family, np.zeros(1, FAMILY)
        roots = solve.row_count // family.size
        _check_limit(family, "solutions of a sample", roots, workspace.MAX_ROOTS)
        record["solve"], record["sample_size"], record["roots"] = solve.address, sample_size, roots
        record["trial_score"], record["weigh"] = (formula.address for formula in scoring.formulas(scoring.gain))
        for name in workspace.FAMILY_FORMULAS:
            record[name] = getattr(self, name).address
        for name in ("width", "size", "freedoms", "codimension", "paired_from"):
            record[name] = getattr(family, name)
        record["in_python"] = isinstance(solve, Callback)
        record["known_count"], record["place_count"] = self.known_count, len(family.places)
        record["places"][0, : len(family.places)] = [(place.start, place.stop) for place in family.places]
        record["units"][0, : family.width] = family.units
        record["residual_column"], record["to_model"] = self.residual_column, self.layout.to_model
        record["sigmas_in_threshold"] = gaussian_quantile(family.codimension, INLIER_SHARE)
        return record

    def _check_limits(self) -> None:
        family = self.family
        _check_limit(family, "columns", family.width, workspace.MAX_WIDTH)
        _check_limit(family, "points in a sample", family.sample_size, workspace.MAX_SAMPLE_SIZE)
        _check_limit(family, "numbers in a model", family.size, workspace.MAX_SIZE)
        _check_limit(family, "degrees of freedom", family.freedoms, workspace.MAX_FREEDOMS)
        _check_limit(family, "known numbers", self.known_count, workspace.MAX_KNOWN)


@cache
def _digest_of_sources() -> str:
    package = Path(__file__).parents[1]
    files = [file for layer in TRACED_LAYERS for file in sorted((package / layer).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _solver(roots: Sequence[np.ndarray]) -> Formula:
    return Formula(dict(enumerate(entry for root in roots for entry in np.ravel(root))))


def _check_limit(family: Family[Any], what: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"This {family.name} has {count} {what}, and the limit is {limit}.")


_compiled: dict[Hashable, Compiled] = {}


def compiled(family: Family[Any]) -> Compiled:
    """The formulas of `family`, compiled or read from the cache on first use."""
    if family.code is None:
        key = family.key
        family.code = _compiled.get(key) or _compiled.setdefault(key, Compiled(family))
    return family.code
