"""From a family's arithmetic to the machine code that the engine calls."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables
from outvote._jit.derivatives import at_zero, gradient
from outvote._jit.expression import Scalar, sqrt, square, where
from outvote.consensus import scoring, workspace
from outvote.consensus.callbacks import Callback
from outvote.consensus.contract import Family, Frame
from outvote.consensus.noise import INLIER_SHARE, gaussian_quantile
from outvote.consensus.summary import Layout
from outvote.consensus.workspace import COMPLETION, ERROR, FAMILY, OWN, SIMPLER, TWINNING, WEIGHT

# Added to samples, so that exact data in a special position still give a solver something to solve.
JITTER = 1e-12


class Compiled:
    """A family's formulas, and the `settings` that tell a workspace about them."""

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
        self.absent = (np.empty((0, 0)),) * (3 - len(self.widths))  # see `routine.take_in`
        self.is_routine = len(empty := [np.empty((0, width)) for width in self.widths]) <= 3
        self.is_routine &= family.columns(empty) is empty
        self.knows = bool(self.known_count or (family.simpler and compiled(family.simpler).known_count))
        self.record = self._record(self.solve, family.sample_size)
        self.settings = self.record.view(np.int64)

    def _build(self) -> None:
        family = self.family
        self.error = error = sum(square(residual) for residual in family.residuals(self.model, self.point, self.known))
        counted = where(family.is_plausible(self.model, self.point, error, self.known), error, np.inf)
        self.trial_errors, self.errors = Formula({0: counted}, dtype=np.float32), Formula({ERROR: counted})
        self.distances = Formula({ERROR: sqrt(error)})
        self.stepped = np.ravel(family.step(self.model, self.delta, self.known))
        self.step = Formula(dict(enumerate(self.stepped)))
        sums = self._normal_equations()
        self.normal_equations, self.quick_normal_equations = Formula({}, sums), Formula({}, sums, np.float32, True)
        self.solve = _solver(family.solve(self._sample(family.sample_size), self.known))

    @cached_property
    def records(self) -> np.ndarray:
        """Its own settings, and those of the samplers that judge its best model; see `workspace.OWN`."""
        family, records = self.family, np.zeros(4, FAMILY)
        records[OWN] = self.record[0]
        if family.simpler is not None:
            sample = self._sample(family.completion_size)
            roots = family.complete(Variables.vector(family.simpler.size), sample, self.known)
            records[SIMPLER] = compiled(family.simpler).record[0]
            records[COMPLETION] = self._record(_solver(roots) if len(roots) else None, len(sample))[0]
        if family.twin_size:
            roots = family.twins(self.model, self._sample(family.twin_size), self.known)
            records[TWINNING] = self._record(_solver(roots), family.twin_size)[0]
        return records

    @cached_property
    def plain_errors(self) -> Formula:
        """`errors`, also for points that may not vote."""
        return Formula({ERROR: self.error})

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

    def _normal_equations(self) -> list[Scalar]:
        """For each freedom, its entry of Jᵀ W r and then its row of Jᵀ W J, up to the diagonal."""
        (weight,) = Variables.column(1, start=WEIGHT)
        # A weight of zero must silence even a NaN, and the padding's weights may be stale.
        counts, root = (weight > 0) & (self.point[0] < np.inf), sqrt(weight)
        rows = np.array(
            [[where(counts, entry * root, 0.0) for entry in row] for row in self._linearize()], dtype=object
        )
        return [rows[:, i] @ rows[:, j] for i in range(1, rows.shape[1]) for j in range(i + 1)]

    def _record(self, solve: Formula | None, sample_size: int) -> np.ndarray:
        family, record = self.family, np.zeros(1, FAMILY)
        address, roots = (solve.address, solve.row_count // family.size) if solve else (0, 0)
        _check_limit(family, "solutions of a sample", roots, workspace.MAX_ROOTS)
        record["solve"], record["sample_size"], record["roots"] = address, sample_size, roots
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
