"""A family's arithmetic is traced, and compiled to the machine code that the engine calls."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables
from outvote._jit.derivatives import at_zero, gradient
from outvote._jit.expression import Scalar, in_order, log2, sqrt, square, where
from outvote.consensus import state
from outvote.consensus.contract import Box, Family, Frame
from outvote.consensus.formulas.remembering import remembered
from outvote.consensus.formulas.summary import Layout
from outvote.consensus.search import scoring
from outvote.consensus.settings import DEFAULTS
from outvote.consensus.state import FamilyCode
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile

# Samples move by this many frame units, so that exact data in a special position still give a solver a solution.
JITTER = 1e-12
# A prior is a Cauchy distribution with a scale of this many standard deviations, since unusual models do occur.
PRIOR_SCALE = 2.0
# It is flat beyond this many standard deviations, so that it does not pull at a model that the data hold there.
PRIOR_TRUNCATION = 5.0
# These members of a `FamilyCode` are the addresses of formulas, and these are copied from the family.
FORMULAS = (
    "errors32",
    "errors",
    "distances",
    "residuals",
    "normal_equations",
    "normal_equations32",
    "linearization",
    "step",
)
PROPERTIES = (
    "width",
    "size",
    "freedoms",
    "codimension",
    "pairings",
    "paired_from",
    "is_cluster",
    "is_surface",
    "has_response",
    "has_own_scales",
    "blob_thickness",
)


class Compiled:
    """It holds a family's formulas, and the `FamilyCode` that tells kernels about them."""

    own: FamilyCode
    in_python = False

    def __init__(self, family: Family[Any], simpler: "Compiled | None") -> None:
        self.family, self.width, self.simpler = family, family.width, ABSENT if simpler is None else simpler.own
        self.known_count = len(family.known(Frame(np.zeros(family.width), np.ones(family.width))))
        self.needs_known = self.known_count > 0 or (simpler is not None and simpler.known_count > 0)
        known = Variables.known(self.known_count + 3 * family.width)
        self.known, self.box = known[: self.known_count], Box(*known[self.known_count :].reshape(3, -1))
        self.stored_count = len(known) if family.usual_size else self.known_count  # a prior's box follows the rest
        self.model, self.delta = Variables.vector(family.size), Variables.vector(family.freedoms, start=family.size)
        self.point = Variables.column(family.width)
        self._check_limits()
        self._build()
        self.layout = Layout(family)
        self.widths = tuple(family.inputs.values())
        self.own = self.with_solver(self.solve, family.sample_size)
        self.is_direct = is_built_in(family) and not family.derives_columns and len(self.widths) <= 3
        self.default_requests = [DEFAULTS.request(family, self.own, has_quality) for has_quality in (False, True)]

    def _build(self) -> None:
        family, sample = self.family, self._sample(self.family.sample_size)
        self.solve = self._formula("solve", lambda: _vectors(family.solve(sample, self.known)))
        self.errors32 = self._formula("errors32", lambda: Formula({0: self._plausible_error}, dtype=np.float32))
        self.errors = self._formula("errors", lambda: Formula({0: self._plausible_error}))
        self.distances = self._formula("distances", lambda: Formula({0: sqrt(self.error)}))
        self.residuals = self._formula(
            "residuals", lambda: _vectors(family.residuals(self.model, self.point, self.known))
        )
        # Each residual of a point has a row for its value, and then one for each of its derivatives.
        self.linearization = self._formula("linearization", lambda: _vectors(self._linearize()))
        self.step = self._formula("step", lambda: _vectors([self.stepped]))
        self.normal_equations = self._formula("normal", lambda: Formula({}, self._normal_equations))
        self.normal_equations32 = self._formula(
            "normal32", lambda: Formula({}, self._normal_equations, np.float32, narrowing=True)
        )

    def _formula(self, name: str, trace: Callable[[], Formula]) -> Formula:
        """Tracing takes up to 0.1 s. It is spared for this library's families, whose whole source is known."""
        return remembered(self.family, f"{self.family.key} {name}", trace)

    @cached_property
    def error(self) -> Scalar:
        """This is a point's squared distance."""
        return sum(square(residual) for residual in self.family.residuals(self.model, self.point, self.known))

    @cached_property
    def _plausible_error(self) -> Scalar:
        return where(self.family.is_plausible(self.model, self.point, self.error, self.known), self.error, np.inf)

    @cached_property
    def stepped(self) -> np.ndarray:
        return np.ravel(self.family.step(self.model, self.delta, self.known))

    @cached_property
    def completion(self) -> FamilyCode:
        family = self.family
        if family.simpler is None:
            return ABSENT
        base, sample = Variables.vector(family.simpler.size), self._sample(family.completion_size)
        complete = self._formula("complete", lambda: _vectors(family.complete(base, sample, self.known)))
        return self.with_solver(complete, len(sample))

    @cached_property
    def twinning(self) -> FamilyCode:
        if not self.family.twin_size:
            return ABSENT
        sample = self._sample(self.family.twin_size)
        twins = self._formula("twins", lambda: _vectors(self.family.twins(self.model, sample, self.known)))
        return self.with_solver(twins, len(sample))

    @cached_property
    def usual(self) -> FamilyCode:
        if not self.family.usual_size:
            return ABSENT
        sample = self._sample(self.family.usual_size)
        solve = self._formula("usual", lambda: _vectors(self.family.solve_usual(sample, self.box, self.known)))
        return self.with_solver(solve, len(sample))

    @cached_property
    def plain_errors(self) -> Formula:
        """These are like `errors`, but finite for points that are not plausible too."""
        return self._formula("plain_errors", lambda: Formula({0: self.error}))

    @cached_property
    def parameters_after(self) -> Formula:
        """It gives the parameters that users would see, a column's step from a summary, if `to_model` is traced."""

        def trace() -> Formula:
            parts, delta = self.layout.split(Variables.vector(self.layout.length)), Variables.column(len(self.delta))
            moved = np.ravel(self.family.step(parts.vector, delta, self.known))
            return Formula(dict(enumerate(self.family.to_model(moved, parts.frame).parameters)))

        return self._formula("parameters_after", trace)

    def _sample(self, size: int) -> np.ndarray:
        sample = Variables.column(size * self.family.width)
        return (sample + JITTER * np.sin(np.arange(1.0, len(sample) + 1) ** 2)).reshape(size, -1)

    def _linearize(self, residuals: Sequence[Scalar] | None = None) -> list[list[Scalar]]:
        """Return a row for each residual of the stepped model, by default those of a point."""
        residuals = self.family.residuals(self.stepped, self.point, self.known) if residuals is None else residuals
        entries = [entry for value in residuals for entry in (value, *gradient(value, list(self.delta)))]
        return np.array(at_zero(entries, list(self.delta)), dtype=object).reshape(len(residuals), -1).tolist()

    @cached_property
    def _normal_equations(self) -> list[Scalar]:
        """They are packed as `state.normal_length` says."""
        (weight,) = Variables.output(1)
        # A weight of zero must silence even a NaN, and the padding's weights may be stale.
        counts, root = (weight > 0) & (self.point[0] < np.inf), sqrt(weight)
        rows = np.array(
            [[where(counts, entry * root, 0.0) for entry in row] for row in self._linearize()], dtype=object
        )
        return _packed(rows)

    def _prior_cost(self) -> Scalar:
        residuals = self.family.prior_residuals(self.model, self.box, self.known)
        return _prior_loss(sum(map(square, residuals)))

    def _prior_normal_equations(self) -> list[Scalar]:
        rows = np.array(self._linearize(self.family.prior_residuals(self.stepped, self.box, self.known)), dtype=object)
        error = rows[:, 0] @ rows[:, 0]
        return _packed(rows * sqrt(gradient(_prior_loss(error), [error])[0]))

    def with_solver(self, solve: Formula, sample_size: int) -> FamilyCode:
        """Return a new description of this family, whose samples go to `solve`."""
        family, roots, (score32, weigh) = (
            self.family,
            solve.row_count // self.family.size,
            scoring.formulas(scoring.gain),
        )
        _check_limit(family, "solutions of a sample", roots, state.MAX_ROOTS)
        code = FamilyCode(
            **{name: getattr(self, name).address for name in FORMULAS},
            **{name: getattr(family, name) for name in PROPERTIES},
            solve=solve.address,
            score32=score32.address,
            weigh=weigh.address,
            to_model=self.layout.to_model,
            in_python=self.in_python,
            sample_size=sample_size,
            roots=roots,
            known_count=self.stored_count,
            sigmas_in_threshold=gaussian_quantile(family.codimension, INLIER_SHARE),
            places=np.array([(place.start, place.stop) for place in family.places], np.int64),
            units=np.array(family.units, np.int64),
        )
        if family.has_depth:
            code.inverse_depth = self._formula(
                "depth", lambda: Formula({0: family.inverse_depth(self.model, self.point, self.known)})
            ).address
        if family.usual_size:
            code.prior_cost = self._formula("prior", lambda: _vectors([self._prior_cost()])).address
            code.prior_normal_equations = self._formula(
                "prior_normal", lambda: _vectors(self._prior_normal_equations())
            ).address
        if family.has_limits:
            code.release = self._formula("release", lambda: _vectors([family.release(self.model, self.known)])).address
        return code

    def _check_limits(self) -> None:
        family = self.family
        _check_limit(family, "columns", family.width, state.MAX_WIDTH)
        _check_limit(family, "points in a sample", family.sample_size, state.MAX_SAMPLE_SIZE)
        _check_limit(family, "numbers in a model", family.size, state.MAX_SIZE)
        _check_limit(family, "degrees of freedom", family.freedoms, state.MAX_FREEDOMS)
        _check_limit(family, "known numbers", self.stored_count, state.MAX_KNOWN)


def is_built_in(family: Family[Any]) -> bool:
    """Say whether the family's class is one of this library's."""
    return type(family).__module__.startswith("outvote.")


def arithmetic_of(family: Family[Any]) -> Hashable:
    """Describe all that the formulas of `family` are made of. Tracing it takes far less time than compiling it."""
    frame = Frame(np.zeros(family.width), np.ones(family.width))
    known, model = Variables.known(len(family.known(frame))), Variables.vector(family.size)
    rows = Variables.column(state.MAX_SAMPLE_SIZE * family.width).reshape(-1, family.width)
    results = [
        family.solve(rows[: family.sample_size], known),
        family.residuals(model, rows[0], known),
        family.step(model, Variables.output(family.freedoms), known),
        family.is_plausible(model, rows[0], rows[1, 0], known),
        family.release(model, known),
        family.inverse_depth(model, rows[0], known),
        family.twins(model, rows[: family.twin_size], known) if family.twin_size else (),
        family.prior_residuals(model, Box(*rows[-3:]), known),
        family.solve_usual(rows[: family.usual_size], Box(*rows[-3:]), known),
        family.complete(Variables.vector(family.simpler.size), rows[: family.completion_size], known)
        if family.simpler
        else (),
        family.to_model(model, Frame(rows[0], rows[1])).parameters if family.traces_to_model else (),
    ]
    values = [value for result in results for value in np.ravel(result)]
    names = {node: f"#{number}" for number, node in enumerate(in_order(values))}
    steps = [(node.operation, node.detail, [names.get(one, one) for one in node.operands]) for node in names]
    stated = [
        getattr(family, name)
        for name in (*PROPERTIES, "sample_size", "usual_size", "has_limits", "has_depth", "inputs", "places", "units")
    ]
    return repr((steps, [names.get(value, value) for value in values], stated))


def _prior_loss(error: Scalar) -> Scalar:
    """Return a truncated Cauchy loss from 0 to 1, given a squared distance in standard deviations."""
    most = math.log2(1 + (PRIOR_TRUNCATION / PRIOR_SCALE) ** 2)
    return where(error < PRIOR_TRUNCATION**2, log2(1 + error * (1 / PRIOR_SCALE**2)) * (1 / most), 1.0)


def _packed(rows: np.ndarray) -> list[Scalar]:
    """Return the normal equations of weighted residuals, each followed by its derivatives."""
    return [rows[:, i] @ rows[:, j] for i in range(1, rows.shape[1]) for j in range(i + 1)]


def _vectors(roots: Sequence[Any]) -> Formula:
    return Formula(dict(enumerate(entry for root in roots for entry in np.ravel(root))))


def _check_limit(family: Family[Any], what: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"This {family.name} has {count} {what}, and the limit is {limit}.")


ABSENT = FamilyCode()
