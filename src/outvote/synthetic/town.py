"""The scene that `render_views` shows, in metres with z up: a domed pavilion, among houses."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.synthetic.raycasting import BALL, BOX, COLUMN, Solid, Solids
from outvote.synthetic.textures import Masonry

PAVING = Masonry((0.60, 0.50, 0.39), (0.62, 0.42), variety=0.45, joints=0.55)
SANDSTONE = Masonry((0.84, 0.68, 0.46), (0.50, 0.24), variety=0.35, joints=0.45)
MARBLE = Masonry((0.92, 0.86, 0.76), (0.90, 0.45), variety=0.15, joints=0.35)
BRICK = Masonry((0.62, 0.20, 0.11), (0.32, 0.15), variety=0.70, joints=-0.7)
GLAZE = Masonry((0.04, 0.42, 0.50), (0.24, 0.17), variety=0.90, joints=0.55)
MOSAIC = Masonry((0.10, 0.24, 0.55), (0.13, 0.13), variety=1.30, joints=-0.8)
ROOF = Masonry((0.58, 0.19, 0.08), (0.30, 0.34), variety=0.70, joints=0.60)
GOLD = Masonry((1.00, 0.66, 0.16), (9.00, 9.00), variety=0.00, joints=0.00)
LEAVES = Masonry((0.11, 0.27, 0.06), (0.09, 0.07), variety=1.30, joints=0.30)
GLASS = Masonry((0.05, 0.09, 0.15), (0.40, 0.45), variety=1.20, joints=-3.0)
WALLS = [(0.86, 0.52, 0.20), (0.78, 0.30, 0.20), (0.88, 0.76, 0.54), (0.36, 0.52, 0.60), (0.84, 0.50, 0.40)]
HOUSE_FRONT = 14.0  # metres from the middle, behind the walk
HOUSES = 18  # so many close the ring at that distance


def town_square(seed: int) -> Solids:
    """Build everything that stands still."""
    generator = np.random.default_rng(seed)
    solids = [_solid(BOX, PAVING, (0, 0, -1), (24, 24, 1)), *_pavilion()]
    for index in range(HOUSES):
        solids += _house(generator, 360 * (index + 0.3) / HOUSES, WALLS[index * 2 % len(WALLS)])
    for bearing in range(4, 360, 60):
        radius, size = generator.uniform(4.7, 5.4), generator.uniform(0.4, 0.55)
        solids.append(_solid(BOX, BRICK, (radius, 0, 0.3), (0.45, 0.45, 0.3), bearing))
        solids.append(_solid(BALL, LEAVES, (radius, 0, 0.5 + 1.2 * size), (size, size, 1.3 * size), bearing))
    return [solid._replace(pattern=int(generator.integers(1 << 20))) for solid in solids]


def crates(count: int, frame: int) -> Solids:
    """Build boxes before the first camera, each on a closed path with a spin of its own."""
    solids = []
    for index, (x, material) in enumerate([(-1.3, MOSAIC), (1.6, BRICK), (0.2, GLAZE)][:count]):
        phase, sign = frame * (0.07 + 0.02 * index) + 2 * index, (-1) ** index
        center = x + 0.5 * np.sin(phase), -5.8 + 0.3 * np.cos(phase), 2.3 + 0.7 * index + 0.4 * sign * np.cos(phase)
        spin = Rotation.from_euler("zx", (35 + 1.5 * sign * frame, 25 + 0.6 * frame), degrees=True)
        solids.append(Solid(BOX, material, np.array(center), 0.45 * spin.as_matrix(), index))
    return solids


def _pavilion() -> Solids:
    tiers = [  # material, radius, bottom, top
        (SANDSTONE, 3.5, 0.0, 0.2),
        (SANDSTONE, 3.1, 0.2, 0.4),
        (MARBLE, 2.7, 0.4, 0.6),
        (BRICK, 1.55, 0.6, 3.1),
        (MOSAIC, 2.4, 3.1, 3.55),
        (MARBLE, 2.58, 3.55, 3.7),
        (SANDSTONE, 1.95, 3.7, 4.1),
        (MARBLE, 0.22, 5.5, 5.85),
    ]
    solids = [_solid(COLUMN, stone, (0, 0, (a + b) / 2), (r, r, (b - a) / 2)) for stone, r, a, b in tiers]
    solids += [_solid(BALL, GLAZE, (0, 0, 4.1), (1.85, 1.85, 1.5)), _solid(BALL, GOLD, (0, 0, 6.02), (0.2, 0.2, 0.2))]
    for bearing in range(0, 360, 36):
        solids.append(_solid(COLUMN, MARBLE, (2.15, 0, 1.85), (0.19, 0.19, 1.25), bearing))
        solids += [_solid(BOX, SANDSTONE, (2.15, 0, z), (0.26, 0.26, 0.08), bearing) for z in (0.68, 3.02)]
    return solids


def _house(generator: np.random.Generator, bearing: float, color: tuple[float, float, float]) -> Solids:
    floors, front = int(generator.integers(2, 4)), HOUSE_FRONT + generator.uniform(0, 1)
    height, half_width, half_depth = 2.2 * floors + generator.uniform(0.2, 0.9), 2.6, 2.5
    wall = Masonry(color, (generator.uniform(0.5, 0.8), generator.uniform(0.25, 0.36)), variety=0.4, joints=0.3)
    body = _solid(BOX, wall, (front + half_depth, 0, height / 2), (half_depth, half_width, height / 2), bearing)
    # A box on its edge, flattened, is a roof; its lower half hides in the house.
    gable = np.array([[1.45, 0, 1.45], [0, half_width - 0.02, 0], [-0.8, 0, 0.8]])
    roof = Solid(BOX, ROOF, body.center + (0, 0, height / 2), _turn(bearing) @ gable)
    solids = [body, roof]
    columns = int(generator.integers(2, 4))
    for floor in range(floors):
        for across in (np.arange(columns) - (columns - 1) / 2) * 4.4 / columns:
            level = 2.2 * floor + 1.4
            solids.append(_solid(BOX, MARBLE, (front, across, level), (0.05, 0.48, 0.68), bearing))
            solids.append(_solid(BOX, GLASS, (front, across, level), (0.07, 0.37, 0.57), bearing))
    return solids


def _solid(shape: tuple[int, int, int], material: Masonry, center: Any, half_sizes: Any, bearing: float = 0) -> Solid:
    """Build an upright solid, carried `bearing` degrees around the middle of the square."""
    turn = _turn(bearing)
    return Solid(shape, material, turn @ center, turn * half_sizes)


def _turn(degrees: float) -> np.ndarray:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
