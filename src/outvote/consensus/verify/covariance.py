"""The covariance says how far a refined model may be from the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.formulas.evaluator import PROBE, Evaluator
from outvote.consensus.formulas.registry import compiled
from outvote.consensus.formulas.summary import Parts
from outvote.numerics.probability import region_widening

# An eigenvalue below this share of the largest is rounding error. The variance along it is merely huge.
UNDETERMINED = 1e-13
# With this many degrees of freedom, sigma's own uncertainty widens a region by about 1% at most.
AMPLE_REDUNDANCY = 500
# The error of a relation between views is not linear in a step. So the two largest errors, in radians, also cause
# one as large as their product in any direction, whose variance is taken this many times.
BENDING = 2.0


@dataclass(slots=True)
class Curvature:
    """The last refinement leaves this behind, and a covariance follows from it when someone asks."""

    family: Family[Any]
    summary: np.ndarray
    refined: bool = True  # if not, the model's way to the optimum is error too

    @property
    def parts(self) -> Parts:
        return compiled(self.family).layout.split(self.summary)

    @property
    def frame(self) -> Frame:
        return self.parts.frame

    def local_covariance(self) -> np.ndarray:
        """Return the covariance of a `step` from the model, as an M-estimator has it for many Gaussian inliers."""
        freedoms, codimension = self.family.freedoms, self.family.codimension
        rows, columns = np.tril_indices(freedoms)
        sigma, redundancy, scale, truncation, _, _, packed = self.parts
        normal = np.zeros((freedoms, freedoms))
        normal[rows, columns] = normal[columns, rows] = packed[rows * (rows + 3) // 2 + 1 + columns]
        distances = np.linspace(0.005, 9, 900)  # in standard deviations
        density = distances ** (codimension - 1) * np.exp(-(distances**2) / 2)
        density, errors = density / density.sum(), (sigma * distances) ** 2
        weights = (errors < max(truncation, sigma) ** 2) / (np.log(2) * (errors + scale**2))
        scatter = density @ (weights**2 * errors) / codimension
        slope = density @ (weights * distances**2) / codimension  # Stein's identity, which needs no derivative
        values, axes = np.linalg.eigh(normal if np.isfinite(normal).all() else np.zeros_like(normal))
        values = np.maximum(values, UNDETERMINED * values[-1] + np.finfo(float).tiny)
        inverse = (axes / values) @ axes.T
        left = (
            np.zeros(freedoms)
            if self.refined
            else inverse @ packed[np.arange(freedoms) * np.arange(3, freedoms + 3) // 2]
        )
        widening = region_widening(freedoms, round(redundancy)) if redundancy < AMPLE_REDUNDANCY else 1.0
        factor = widening * scatter / slope**2 * (density @ weights)
        bent = BENDING * np.prod(np.minimum(factor / values[:2], 1.0)) if self.family.pairings else 0.0
        return inverse * factor + bent * np.eye(freedoms) + np.outer(left, left)

    def covariance(self) -> np.ndarray:
        """Return the covariance of the `parameters` of the model as users see it."""
        family, (*_, model, frame, _), steps = self.family, self.parts, np.full(self.family.freedoms, PROBE)
        if family.traces_to_model:  # all differences in one call
            deltas = np.hstack([np.diag(steps), -np.diag(steps)])
            ahead, behind = np.hsplit(compiled(family).parameters_after(deltas, self.summary, family.known(frame)), 2)
            slopes = (ahead - behind) / (2 * PROBE)
        else:
            slopes = Evaluator(family, frame).parameter_slopes(model, 0 * steps)
        return slopes @ self.local_covariance() @ slopes.T
