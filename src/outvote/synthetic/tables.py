"""Tables whose response spans about 1000 units. Only the response is noisy or wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from outvote.models.tables.polynomial import Polynomial
from outvote.models.tables.regression import Regression
from outvote.synthetic.flats import SIDE
from outvote.synthetic.scene import Scene, corrupt


def regression(
    count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, features: int = 3, seed: int = 0
) -> Scene:
    """Generate a response that is linear in some columns, each in its own unit."""
    generator = np.random.default_rng(seed)
    units, weights = 10 ** generator.uniform(-1, 2, features), generator.normal(size=features)
    model = Regression(weights / np.linalg.norm(weights) / units * SIDE / 5, SIDE / 2)
    return _table(generator, model, generator.normal(size=(count, features)) * units, outliers, noise, Regression)


def polynomial(count: int = 200, *, outliers: float = 0.3, noise: float = 1.0, degree: int = 2, seed: int = 0) -> Scene:
    """Generate a curve over x from 0 to 10, with as many bends as its degree allows."""
    generator = np.random.default_rng(seed)
    waves = np.append(generator.uniform(-0.1, 0.1, degree), generator.choice([-0.3, 0.3])) * SIDE
    weights = np.polynomial.Chebyshev(waves, domain=(0, 10)).convert(kind=np.polynomial.Polynomial).coef
    model, x = Polynomial(weights[1:], weights[0] + SIDE / 2), generator.uniform(0, 10, count)
    return _table(generator, model, x, outliers, noise, Polynomial.given(degree=degree))


def _table(
    generator: np.random.Generator, model: Any, x: np.ndarray, outliers: float, noise: float, family: Any
) -> Scene:
    scene = corrupt(generator, model, [model(x)[:, None]], [(0, SIDE)], outliers, noise, family)
    return replace(scene, data=(x, scene.data[0][:, 0]), exact=(x, model(x)))
