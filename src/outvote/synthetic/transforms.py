"""Matches under a map, between sets of points that span about 1000 units."""

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.models.transforms.affine import Affine
from outvote.models.transforms.family import Transform
from outvote.models.transforms.rigid import Rigid
from outvote.models.transforms.similarity import Similarity
from outvote.models.transforms.translation import Translation
from outvote.models.views.affine_fundamental import AffineFundamental
from outvote.models.views.quadratic_transform import QuadraticTransform
from outvote.synthetic.flats import SIDE, random_axes
from outvote.synthetic.scene import Scene, corrupt
from outvote.synthetic.two_views import IMAGE


def translation(
    count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, dimension: int = 2, seed: int = 0
) -> Scene:
    """Generate shifted points."""
    return _mapped(np.random.default_rng(seed), Translation, np.eye(dimension), count, outliers, noise)


def rigid(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, dimension: int = 2, seed: int = 0) -> Scene:
    """Generate turned and shifted points."""
    generator = np.random.default_rng(seed)
    return _mapped(generator, Rigid, random_axes(generator, dimension), count, outliers, noise)


def similarity(
    count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, dimension: int = 2, seed: int = 0
) -> Scene:
    """Generate turned, scaled and shifted points."""
    generator = np.random.default_rng(seed)
    linear = random_axes(generator, dimension) * 2 ** generator.uniform(0.3, 0.8)
    return _mapped(generator, Similarity, linear, count, outliers, noise)


def affine(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, dimension: int = 2, seed: int = 0) -> Scene:
    """Generate points that are also stretched along one slanted axis, and squeezed along another."""
    generator = np.random.default_rng(seed)
    stretches = np.geomspace(generator.uniform(0.7, 0.9), generator.uniform(1.1, 1.4), dimension)
    linear = random_axes(generator, dimension) * stretches @ random_axes(generator, dimension)
    return _mapped(generator, Affine, linear, count, outliers, noise)


def affine_fundamental(
    count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, coplanar: float = 0.0, seed: int = 0
) -> Scene:
    """Generate two orthographic views of a volume. The share `coplanar` of its points lies on one plane."""
    generator = np.random.default_rng(seed)
    tilt = Rotation.from_rotvec([*(0.4 * random_axes(generator, 2)[0]), generator.normal(0, 0.1)]).as_matrix()[:2]
    middle, x1 = np.mean(IMAGE, axis=0), generator.uniform(*IMAGE, (count, 2))
    depths = np.where(np.arange(count) < coplanar * count, 0.0, generator.uniform(-300, 300, count))
    x2 = np.column_stack([x1 - middle, depths]) @ tilt.T + middle
    across = tilt[::-1, 2] * (1, -1)  # the direction in image 2 in which depth moves nothing
    normal = np.append(across @ tilt[:, :2], -across)
    model = AffineFundamental.from_equations(normal[None], -normal[None] @ np.tile(middle, 2))
    return corrupt(generator, model, [x1, x2], [IMAGE, IMAGE], outliers, noise)


def quadratic_transform(count: int = 200, *, outliers: float = 0.3, noise: float = 0.5, seed: int = 0) -> Scene:
    """Generate an image that is bent by tens of pixels."""
    generator = np.random.default_rng(seed)
    identity = np.cross(np.eye(3), np.eye(3)[:2, None])  # x2 = x1, as two bilinear equations
    bends = generator.choice([-1, 1], (2, 3, 3)) * generator.uniform(0.05, 0.12, (2, 3, 3))
    centring = np.array([[1, 0, -512], [0, 1, -384], [0, 0, 640]]) / 640
    model, x1 = QuadraticTransform(centring.T @ (identity + bends) @ centring), generator.uniform(*IMAGE, (count, 2))
    return corrupt(generator, model, [x1, model(x1)], [IMAGE, IMAGE], outliers, noise)


def _mapped(
    generator: np.random.Generator, kind: type[Transform], linear: np.ndarray, count: int, outliers: float, noise: float
) -> Scene:
    middle = np.full(len(linear), SIDE / 2)
    model = kind.from_parts(linear, middle - linear @ middle + generator.normal(0, SIDE / 20, len(linear)))
    x1 = generator.uniform(0, SIDE, (count, len(linear)))
    return corrupt(generator, model, [x1, model(x1)], [(0, SIDE), (0, SIDE)], outliers, noise)
