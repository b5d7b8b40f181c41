"""This module fits the vanishing point, where the images of parallel lines meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model, ModelType
from outvote.geometry.cameras import as_camera
from outvote.models.flats.family import positive_sign
from outvote.models.flats.line import Line
from outvote.models.views.two_views import frame_from_image, image_from_frame
from outvote.numerics import Scalar, Vector, cross, null_space, sqrt, unit

LINE = Line.family


@dataclass(frozen=True, eq=False)
class VanishingPoint(Model):
    """`point` is a homogeneous unit vector (x, y, w), since it may be at infinity.

    Fits take segments as rows (x1, y1, x2, y2). A residual is how far the ends must move to aim at the point.
    """

    point: np.ndarray
    family: ClassVar["VanishingPointFamily"]

    @property
    def position(self) -> np.ndarray:
        """Return the point in pixels. It is huge or infinite for lines that are parallel in the image."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.point[:2] / self.point[2]

    def direction(self, camera: Any) -> np.ndarray:
        """Return the lines' unit direction in space, in the frame of a pinhole `Camera` or 3×3 matrix."""
        return unit(np.linalg.solve(as_camera(camera).matrix, self.point))


class SegmentFamily(Family[ModelType]):
    """A point is a segment's middle, and its half from there to one end.

    Chance turns a segment about its middle, so residuals are measured against the halves, not the image.
    `known` holds the centre of the halves, and their scale over that of the middles.
    """

    noun, inputs, units = "segments", {"segments": 4}, [1, 1, 0, 0]

    def columns(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        start, end = np.hsplit(arrays[0].astype(float), 2)
        with np.errstate(invalid="ignore"):
            middles, halves = (start + end) / 2, (end - start) / 2
            # Either end will do. Mixing them spreads the halves by their length, even if all are parallel.
            halves *= np.where(np.sin(1e4 * middles @ (1, 0.618)) * (halves @ (1, 0.618)) < 0, -1, 1)[:, None]
        halves[~halves.any(axis=1)] = np.nan  # a segment without length points nowhere
        return [middles, halves]

    def known(self, frame: Frame) -> Sequence[float]:
        return *(frame.center[2:] / frame.scale[2:]), frame.scale[2] / frame.scale[0]


class CollinearFamily(SegmentFamily[Line]):
    """This family fits segments that lie on one line."""

    name, budget = "line", 2_000
    sample_size, size, freedoms, codimension = 1, 3, 2, 2

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        line = _line_of(sample[0], known)
        return [line * (1 / sqrt(line[:2] @ line[:2]))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return [(model[:2] @ point[:2] + model[2]) * (2**0.5 / known[2]), model[:2] @ (point[2:] + known[:2]) * 2**0.5]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return LINE.step(model, delta, known)

    def to_model(self, model: np.ndarray, frame: Frame) -> Line:
        return LINE.to_model(model, Frame(frame.center[:2], frame.scale[:2]))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return LINE.from_model(model, Frame(frame.center[:2], frame.scale[:2]))


class VanishingPointFamily(SegmentFamily[VanishingPoint]):
    name, budget = "vanishing point", 10_000
    sample_size, size, freedoms, codimension = 2, 3, 2, 1
    simpler = CollinearFamily()
    degeneracy = "they lie on one line, and it could be anywhere along that"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [unit(cross(*(_line_of(segment, known) for segment in sample)))]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [unit(cross(simpler, _line_of(sample[0], known)))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return the Sampson distance in the space of both ends."""
        half, towards = point[2:] + known[:2], model[:2] - point[:2] * model[2]
        slopes = 0.5 * (towards @ towards + (half @ half) * (known[2] * model[2]) ** 2)
        return [(half[0] * towards[1] - half[1] * towards[0]) / sqrt(slopes)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return unit(model + delta @ null_space([model]))

    def to_model(self, model: np.ndarray, frame: Frame) -> VanishingPoint:
        point = unit(image_from_frame(frame, 0) @ model)
        return VanishingPoint(point * positive_sign(point))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return unit(frame_from_image(frame, 0) @ model.point)


def _line_of(segment: Vector, known: Vector) -> Vector:
    return cross(np.append(segment[:2], 1.0), np.append(segment[2:] + known[:2], 0.0))


VanishingPoint.family = VanishingPointFamily()
