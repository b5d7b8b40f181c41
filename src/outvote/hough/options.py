"""Checks of the options that several detectors share."""

import math
from typing import Any, Literal

from outvote.hough.edgels.points import Edges

Voting = Literal["gradient", "full"]
# Pixels. Two edges that are closer look like one drawn line.
STROKE_WIDTH = 5.0
# Pixels. A smaller dot has too few edge points to fit.
SMALLEST_RADIUS = 2.0


def uses_gradients(edges: Edges, voting: Voting | None) -> bool:
    if voting not in (None, "gradient", "full"):
        raise ValueError(f"voting must be 'gradient' or 'full', not {voting!r}.")
    if voting == "gradient" and not edges.has_gradients:
        raise ValueError("voting='gradient' needs a grey or colour image; edge maps and points have no gradients.")
    return edges.has_gradients and voting != "full"


def as_pair(name: str, value: Any) -> tuple[float, float]:
    try:
        first, second = map(float, value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two numbers, from and to, not {value!r}.") from None
    if not math.isfinite(first + second):
        raise ValueError(f"{name} must be finite, not {value!r}.")
    return first, second


def as_sizes(name: str, value: Any) -> tuple[float, float]:
    low, high = as_pair(name, value)
    if not 0 < low <= high:
        raise ValueError(f"{name} must be positive, with the smaller first, not {value!r}.")
    return low, high


def as_arc(angles: Any, period: float) -> tuple[float, float]:
    """The start and the span of a range of degrees, which may cross the wrap at `period`."""
    start, stop = as_pair("angles", angles)
    return start, min(stop - start, period) if stop >= start else (stop - start) % period


def as_pixels(name: str, length: float | None, edges: Edges, default: float = 0.0) -> float:
    """A length in the input's units, in pixels of the canvas."""
    if length is None:
        return default
    if not 0 <= length < math.inf:
        raise ValueError(f"{name} must be zero or more, not {length}.")
    return min(length / edges.unit, 2 * math.hypot(*edges.shape))


def as_radii(radii: Any, edges: Edges) -> tuple[float, float]:
    """A range of radii, in pixels of the canvas, cut to those that it could show."""
    if radii is None:
        return SMALLEST_RADIUS, max(edges.shape) / 2
    smallest, largest = (radius / edges.unit for radius in as_sizes("radii", radii))
    if largest < SMALLEST_RADIUS:
        raise ValueError(f"radii end at {radii[1]}, and no radius under {SMALLEST_RADIUS * edges.unit:g} can be seen.")
    return max(smallest, SMALLEST_RADIUS), min(largest, math.hypot(*edges.shape))
