"""This module fits the motion between two views of one camera whose focal length is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame
from outvote.geometry.cameras import Camera
from outvote.geometry.rotations import triad
from outvote.models.poses.pose import split_pose
from outvote.models.poses.relative_pose import RelativePose, RelativePoseFamily
from outvote.models.views.fundamental import Fundamental, left_epipole
from outvote.models.views.homography import Homography
from outvote.numerics import Scalar, Vector, cross, quadratic_roots, sqrt, unit, vector, where

# The focal length, in frame units, that stands in where a sample tells none. The matches then span about 50°.
USUAL_FOCAL = 4.0
# The twins have this many times the focal length, and this many times less. If one fits, the matches do not show it.
OTHER_FOCAL = 1.5


@dataclass(frozen=True, eq=False)
class RelativePoseAndFocal(RelativePose):
    """A relative pose, with the focal length in pixels that was fitted along with it. Both views share it."""

    focal_length: float
    family: ClassVar["RelativePoseAndFocalFamily"]

    @staticmethod
    def given(principal_point: Any) -> "RelativePoseAndFocalFamily":  # type: ignore[override]
        """Return the family for a camera with this principal point (x, y), square pixels and no distortion."""
        return RelativePoseAndFocalFamily(*[Camera.pinhole(1.0, principal_point)] * 2)

    def inverse(self) -> "RelativePoseAndFocal":
        """Return the motion from view 2 to view 1."""
        return RelativePoseAndFocal(self.rotation.T, self.center, self.focal_length)


class RelativePoseAndFocalFamily(RelativePoseFamily):
    """A model is a pose, the focal length, and a number that is one if steps may change that, and zero in a twin."""

    name, usage = "relative pose and focal length", "RelativePoseAndFocal.given(principal_point=(x, y))"
    sample_size, size, freedoms = 7, 14, 6
    budget = 20_000
    simpler = Homography.family  # type: ignore[assignment]
    degeneracy = "one homography explains them, so the scene is flat or the camera only turned"
    twin_size, has_limits = 6, True
    ambiguity = "the camera hardly turned, or circled the point that it faced, which hides its focal length"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Run the seven-point algorithm. Near a plane it fails, and the five-point one with a usual lens is better."""
        found = self._calibrated(Fundamental.family.solve(sample, known), sample, known)
        return [self._nearest([found, *self._with_lens(USUAL_FOCAL, 1.0, sample, known)], sample, known)]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [self._calibrated(Fundamental.family.complete(simpler, sample, known), sample, known)]

    def twins(self, model: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Return poses behind a longer and a shorter lens.

        They keep those lenses. Otherwise refinement would slide them along the valley, back to the model.
        """
        focals = model[12] * OTHER_FOCAL, model[12] / OTHER_FOCAL
        return [self._nearest(self._with_lens(focal, 0.0, sample, known), sample, known) for focal in focals]

    def release(self, model: Vector, known: Vector) -> Vector:
        """Free the focal length of a twin that has become the best model."""
        return np.append(model[:13], 1.0)

    def inverse_depth(self, model: Vector, point: Vector, known: Vector) -> Scalar:
        return super().inverse_depth(model, point, _with_focal(known, model[12]))

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return super().residuals(model, point, _with_focal(known, model[12]))

    def is_plausible(self, model: Vector, point: Vector, error: Scalar, known: Vector) -> Scalar:
        return super().is_plausible(model, point, error, _with_focal(known, model[12]))

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        focal = model[12] * (1 + 0.5 * model[13] * delta[5]) ** 2
        return np.append(super().step(model, delta[:5], known), vector(focal, model[13]))

    def to_model(self, model: np.ndarray, frame: Frame) -> RelativePoseAndFocal:
        return RelativePoseAndFocal(*split_pose(model), model[12] * frame.scale[0])

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(super().from_model(model, frame), [model.focal_length / frame.scale[0], 1.0])

    def _with_lens(self, focal: Scalar, free: float, sample: Vector, known: Vector) -> list[Vector]:
        """Return the models with this focal length that go through the first five matches."""
        return [np.append(pose, vector(focal, free)) for pose in super().solve(sample[:5], _with_focal(known, focal))]

    def _nearest(self, models: Sequence[Vector], sample: Vector, known: Vector) -> Vector:
        """Return the model whose epipolar lines pass nearest to the matches."""
        misses = []
        for model in models:
            (rotation, direction), miss = split_pose(model), 0.0
            for a, b in zip(*self._rays(sample, _with_focal(known, model[12])), strict=True):
                line = cross(direction, rotation @ a)
                miss = miss + (model[12] * (b @ line)) ** 2 / (line[:2] @ line[:2])
            misses.append(miss)
        return _least(models, misses)

    def _calibrated(self, matrices: Sequence[Vector], sample: Vector, known: Vector) -> Vector:
        """Return the model from the fundamental matrix and focal length that give the most equal singular values."""
        first, second = (self.sight(sample[0], known, view, 1.0).pixel_from_ray for view in range(2))
        candidates, inequalities = [], []
        for matrix in matrices:
            centred = second.T @ matrix.reshape(3, 3) @ first
            for focal in (*map(sqrt, _squared_focals(centred)), USUAL_FOCAL):
                essential = unit(_zoomed(centred, focal))
                candidates.append(np.append(essential, focal))
                inequalities.append(np.sum((essential @ essential.T) ** 2))  # more than a half unless it is essential
        best = _least(candidates, inequalities)
        matrix, focal = best[:9].reshape(3, 3), best[9]
        pose = self.pose_of_essential(matrix, *self._rays(sample, _with_focal(known, focal)))
        # The matrix is only nearly essential, so its rotation is only nearly one.
        return np.concatenate([triad(pose[:3], pose[3:6]).ravel(), pose[9:], vector(focal, 1.0)])


def _least(candidates: Sequence[Vector], costs: Sequence[Scalar]) -> Vector:
    """Return the candidate of the least cost, or NaN if no cost is a number."""
    best, lowest = np.full(len(candidates[0]), np.nan), np.inf
    for candidate, cost in zip(candidates, costs, strict=True):
        best = np.array([where(cost < lowest, new, old) for new, old in zip(candidate, best, strict=True)])
        lowest = where(cost < lowest, cost, lowest)
    return best


def _squared_focals(matrix: Vector) -> list[Scalar]:
    """Solve one of Kruppa's equations, which for a shared focal length is a quadratic in its square (Sturm 2001).

    With Q = diag(f², f², 1), the conics F Q Fᵀ and [e]× Q [e]×ᵀ are equal but for scale. Two points compare them.
    """
    epipole, axis = left_epipole(matrix), vector(0.0, 0.0, 1.0)
    aside = cross(epipole, axis)
    (a, b), (c, d), (p, q) = (
        (line[:2] @ line[:2], line[2] ** 2) for line in (axis @ matrix, aside @ matrix, cross(epipole, aside))
    )
    r = aside @ aside  # (a f² + b) (p f² + q) = (c f² + d) r f²
    return quadratic_roots(b * q, a * q + b * p - d * r, a * p - c * r)


def _zoomed(matrix: Vector, factor: Scalar) -> Vector:
    return matrix * np.outer(vector(factor, factor, 1.0), vector(factor, factor, 1.0))


def _with_focal(known: Vector, focal: Scalar) -> Vector:
    return vector(focal, 0.0, known[2], focal, known[4], focal, 0.0, known[7], focal, known[9])


RelativePoseAndFocal.family = RelativePoseAndFocalFamily()
