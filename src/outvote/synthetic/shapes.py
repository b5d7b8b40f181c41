"""Curves and surfaces in a square or cube of side 1000."""

from dataclasses import replace
from typing import Any

import numpy as np

from outvote.models.curved.circle import Circle, Circle3D
from outvote.models.curved.cone import Cone
from outvote.models.curved.conic import Conic
from outvote.models.curved.cylinder import Cylinder
from outvote.models.curved.ellipse import Ellipse
from outvote.models.curved.sphere import Sphere
from outvote.models.curved.torus import Torus
from outvote.models.views.vanishing_point import VanishingPoint
from outvote.synthetic.flats import SIDE, random_axes
from outvote.synthetic.scene import Scene, corrupt

BOX = [(0, SIDE)]


def circle(
    count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, dimension: int = 2, arc: float = 360, seed: int = 0
) -> Scene:
    """Generate points on `arc` degrees of a circle, in the plane or in space."""
    generator = np.random.default_rng(seed)
    (center, radius), axes = _ball(generator, dimension), random_axes(generator, dimension)
    model = Circle(center, radius) if dimension == 2 else Circle3D(center, radius, axes[2])
    exact = center + radius * _around(generator, count, arc) @ axes[:2]
    return corrupt(generator, model, [exact], BOX, outliers, noise, Circle)


def ellipse(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, arc: float = 360, seed: int = 0) -> Scene:
    """Generate points on `arc` degrees of an ellipse."""
    generator = np.random.default_rng(seed)
    center, radius = _ball(generator, 2)
    model = Ellipse(center, radius * np.array([1, generator.uniform(0.4, 0.8)]), generator.uniform(-90, 90))
    return corrupt(generator, model, [center + _around(generator, count, arc) @ model.axes], BOX, outliers, noise)


def conic(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, seed: int = 0) -> Scene:
    """Generate points on both branches of a hyperbola."""
    generator = np.random.default_rng(seed)
    center, radius = _ball(generator, 2)
    axes = random_axes(generator, 2) * radius * generator.uniform(0.4, 0.6, (2, 1))
    along, side = generator.uniform(-1.3, 1.3, count), generator.choice([-1, 1], count)
    exact = center + np.column_stack([side * np.cosh(along), np.sinh(along)]) @ axes
    standard = np.linalg.inv(np.vstack([np.column_stack([axes.T, center]), [0, 0, 1]]))
    matrix = standard.T @ np.diag([1, -1, -1]) @ standard
    return corrupt(generator, Conic(matrix / np.linalg.norm(matrix)), [exact], BOX, outliers, noise)


def sphere(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, seed: int = 0) -> Scene:
    """Generate points all over a sphere."""
    generator = np.random.default_rng(seed)
    center, radius = _ball(generator, 3)
    exact = center + radius * _unit(generator.normal(size=(count, 3)))
    return corrupt(generator, Sphere(center, radius), [exact], BOX, outliers, noise)


def cylinder(
    count: int = 200,
    *,
    outliers: float = 0.3,
    noise: float = 1.0,
    arc: float = 360,
    normals: bool = False,
    seed: int = 0,
) -> Scene:
    """Generate points on `arc` degrees of a cylinder. Normals are off by two degrees for each unit of `noise`."""
    generator = np.random.default_rng(seed)
    (center, radius), axes = _ball(generator, 3), random_axes(generator, 3)
    outwards = _around(generator, count, arc) @ axes[:2]
    points = center + 0.7 * radius * outwards + SIDE * generator.uniform(-0.35, 0.35, (count, 1)) * axes[2]
    model, used = Cylinder(center, axes[2], 0.7 * radius), 2 if normals else 1
    exact, boxes, noises = [points, outwards], [*BOX, (-1, 1)], [noise, np.radians(2 * noise)]
    return corrupt(
        generator, model, exact[:used], boxes[:used], outliers, noises[:used], Cylinder.given(normals=normals)
    )


def cone(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, arc: float = 360, seed: int = 0) -> Scene:
    """Generate points on `arc` degrees of a cone whose tip is cut off."""
    generator = np.random.default_rng(seed)
    (center, _), axes, angle = _ball(generator, 3), random_axes(generator, 3), generator.uniform(0.3, 0.6)
    sides = axes[2] + np.tan(angle) * _around(generator, count, arc) @ axes[:2]
    apex, heights = center - 0.35 * SIDE * axes[2], 0.6 * SIDE * np.sqrt(generator.uniform(0.04, 1, (count, 1)))
    return corrupt(generator, Cone(apex, axes[2], np.degrees(angle)), [apex + heights * sides], BOX, outliers, noise)


def torus(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, arc: float = 360, seed: int = 0) -> Scene:
    """Generate points on `arc` degrees of a ring."""
    generator = np.random.default_rng(seed)
    (center, radius), axes, tube = _ball(generator, 3), random_axes(generator, 3), _around(generator, count, 360)
    outwards, minor = _around(generator, count, arc) @ axes[:2], 0.4 * radius
    points = center + (radius + minor * tube[:, :1]) * outwards + minor * tube[:, 1:] * axes[2]
    return corrupt(generator, Torus(center, axes[2], radius, minor), [points], BOX, outliers, noise)


def vanishing_point(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, seed: int = 0) -> Scene:
    """Generate segments 40 to 200 long that aim at one point, which may be outside the square.

    Outliers aim anywhere.
    """
    generator = np.random.default_rng(seed)
    target, middles = generator.uniform(-SIDE, 2 * SIDE, 2), generator.uniform(0, SIDE, (count, 2))
    half_lengths = generator.uniform(20, 100, (count, 1))
    aimed, unaimed = (
        np.hstack([middles - half_lengths * directions, middles + half_lengths * directions])
        for directions in (_unit(target - middles), _around(generator, count, 360))
    )
    scene = corrupt(generator, VanishingPoint(_unit(np.append(target, 1))), [aimed], BOX, outliers, noise)
    return replace(scene, data=(np.where(scene.inliers[:, None], scene.data[0], unaimed),))


def _ball(generator: np.random.Generator, dimension: int) -> tuple[np.ndarray, float]:
    return SIDE * generator.uniform(0.4, 0.6, dimension), SIDE * generator.uniform(0.2, 0.38)


def _around(generator: np.random.Generator, count: int, arc: float) -> np.ndarray:
    angles = np.radians(generator.uniform(0, arc, count))
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _unit(vectors: Any) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
