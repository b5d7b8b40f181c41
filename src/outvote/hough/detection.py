"""What the detectors return."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from outvote.consensus.contract import Model

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False)
class Detection(Generic[M]):
    """One object: its `model`, a `score` (higher is surer) and the (x, y) of the pixels in its `support`."""

    model: M
    score: float
    support: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Segment(Model):
    """The straight piece from `start` to `end`."""

    start: np.ndarray
    end: np.ndarray

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.end - self.start))


@dataclass(frozen=True, eq=False)
class Placement(Model):
    """A template centred at `position`, turned by `angle` degrees from x towards y, and `scale` times as big."""

    position: np.ndarray
    angle: float
    scale: float


@dataclass(frozen=True, eq=False)
class Box(Model):
    """An upright box whose top-left pixel is (`x`, `y`)."""

    x: float
    y: float
    width: float
    height: float


def best_first(detections: Iterable[Detection[M]]) -> list[Detection[M]]:
    return sorted(detections, key=lambda detection: -detection.score)


def vector_pairs(kind: type[M], **fields: np.ndarray) -> list[M]:
    """A model for each row of two arrays, which they share: copies would take a large part of a photo's time."""
    (first_name, firsts), (second_name, seconds) = fields.items()
    firsts.setflags(write=False)
    seconds.setflags(write=False)
    models = [object.__new__(kind) for _ in range(len(firsts))]
    for model, first, second in zip(models, firsts, seconds, strict=True):
        values = model.__dict__
        values[first_name], values[second_name] = first, second
    return models
