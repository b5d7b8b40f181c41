"""How far a refined model may be from the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.formulas import compiled
from outvote.consensus.summary import Parts

PROBE = 1e-6  # a step, in frame units, that is linear and yet far above rounding error
UNDETERMINED = 1e-13  # of the largest eigenvalue; the variance along smaller ones is merely huge


@dataclass(slots=True)
class Curvature:
    """What the last refinement leaves behind, from which a covariance follows when someone asks."""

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
        """Of a `step` from the model, by the asymptotic theory of M-estimators for Gaussian inliers."""
        freedoms, codimension = self.family.freedoms, self.family.codimension
        rows, columns = np.tril_indices(freedoms)
        sigma, core, cutoff, _, _, packed = self.parts
        normal = np.zeros((freedoms, freedoms))
        normal[rows, columns] = normal[columns, rows] = packed[rows * (rows + 3) // 2 + 1 + columns]
        distances = np.linspace(0.005, 9, 900)  # in standard deviations
        density = distances ** (codimension - 1) * np.exp(-(distances**2) / 2)
        density, errors = density / density.sum(), (sigma * distances) ** 2
        weights = (errors < max(cutoff, sigma) ** 2) / (np.log(2) * (errors + core**2))
        scatter = density @ (weights**2 * errors) / codimension
        slope = density @ (weights * distances**2) / codimension  # Stein's identity, which needs no derivative
        values, axes = np.linalg.eigh(normal)
        values = np.maximum(values, UNDETERMINED * values[-1] + np.finfo(float).tiny)
        inverse = (axes / values) @ axes.T
        left = (
            np.zeros(freedoms)
            if self.refined
            else inverse @ packed[np.arange(freedoms) * np.arange(3, freedoms + 3) // 2]
        )
        return inverse * (scatter / slope**2 * (density @ weights)) + np.outer(left, left)

    def covariance(self) -> np.ndarray:
        """Of the `parameters` of the model as users see it."""
        family, (*_, model, frame, _), steps = self.family, self.parts, np.full(self.family.freedoms, PROBE)
        if family.traces_to_model:  # all differences in one call
            deltas = np.hstack([np.diag(steps), -np.diag(steps)])
            ahead, behind = np.hsplit(compiled(family).parameters_after(deltas, self.summary, family.known(frame)), 2)
            slopes = (ahead - behind) / (2 * PROBE)
        else:
            slopes = jacobian(parameters_after(family, model, frame), 0 * steps, steps)
        return slopes @ self.local_covariance() @ slopes.T


def parameters_after(family: Family[Any], model: np.ndarray, frame: Frame) -> Callable[[np.ndarray], np.ndarray]:
    """The `parameters` that users would see, as a function of a step from `model`."""
    step, known = compiled(family).step, family.known(frame)
    return lambda delta: family.to_model(step(np.empty((0, 1)), np.append(model, delta), known)[:, 0], frame).parameters


def jacobian(function: Callable[[np.ndarray], Any], at: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Central differences, with the argument's index last."""
    changes = [np.subtract(function(at + step), function(at - step)) for step in np.diag(steps)]
    return np.stack(changes, axis=-1) / (2 * steps)
