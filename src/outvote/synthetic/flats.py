"""Points, lines and planes in a cube of side 1000."""

from typing import Any

import numpy as np

from outvote.models.flats.hyperplane import Hyperplane
from outvote.models.flats.line import Line
from outvote.models.flats.plane import Plane
from outvote.models.flats.point import Point
from outvote.synthetic.scene import Scene, corrupt

SIDE = 1000.0


def point(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, dimension: int = 2, seed: int = 0) -> Scene:
    """Generate one cluster."""
    return _flat(Point, 0, dimension, count, outliers, noise, seed)


def line(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, dimension: int = 2, seed: int = 0) -> Scene:
    """Generate points along a line."""
    return _flat(Line, 1, dimension, count, outliers, noise, seed)


def plane(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, seed: int = 0) -> Scene:
    """Generate points on a plane."""
    return _flat(Plane, 2, 3, count, outliers, noise, seed)


def hyperplane(
    count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, dimension: int = 4, seed: int = 0
) -> Scene:
    """Generate points that satisfy one linear equation."""
    return _flat(Hyperplane, dimension - 1, dimension, count, outliers, noise, seed)


def random_axes(generator: np.random.Generator, dimension: int) -> np.ndarray:
    """Draw a rotation matrix evenly from all."""
    axes = np.linalg.qr(generator.normal(size=(dimension, dimension)))[0] * generator.choice([-1, 1], dimension)
    axes[0] *= np.sign(np.linalg.det(axes))
    return axes


def _flat(kind: Any, span: int, dimension: int, count: int, outliers: float, noise: float, seed: int) -> Scene:
    generator = np.random.default_rng(seed)
    axes = np.linalg.qr(generator.normal(size=(dimension, dimension)))[0]
    center = SIDE * generator.uniform(0.4, 0.6, dimension)
    exact = center + SIDE * generator.uniform(-0.45, 0.45, (count, span)) @ axes[:span]
    model = kind.from_equations(axes[span:], -axes[span:] @ center)
    return corrupt(generator, model, [exact], [(0, SIDE)], outliers, noise)
