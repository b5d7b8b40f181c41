"""What the detectors return."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter, setitem
from typing import Any, Generic, TypeVar

import numpy as np

from outvote.consensus.contract import Model

M = TypeVar("M", bound=Model)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Detection(Generic[M]):
    """One object. The errors are standard deviations, in the model's units, and None where they do not apply.

    Attributes:
        score: Higher is surer.
        support: The (x, y) of the pixels that it took.
        center_error: The error of a centre in its least certain direction, or of a line's middle across the line.
        size_error: The error of a radius, the less certain semi-axis, a segment's length or a template's scale.
        angle_error: The error of a direction, in degrees.
        roundness: The outline's least distance from its centre over its greatest, which is 1 for a perfect circle.
    """

    model: M
    score: float
    support: np.ndarray = field(repr=False)
    center_error: float | None = field(default=None, repr=False)
    size_error: float | None = field(default=None, repr=False)
    angle_error: float | None = field(default=None, repr=False)
    roundness: float | None = field(default=None, repr=False)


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
    return sorted(detections, key=attrgetter("score"), reverse=True)


def in_bulk(kind: type[T], **columns: Any) -> list[T]:
    """A frozen dataclass for each row of the columns. Its constructor would take a large part of a photo's time."""
    objects = list(map(object.__new__, [kind] * len(next(iter(columns.values())))))
    fields = list(map(vars, objects))
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            column.setflags(write=False)
        deque(map(setitem, fields, repeat(name), column), maxlen=0)  # a loop that runs no Python
    return objects
