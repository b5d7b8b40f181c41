"""A generated problem, and the noise and outliers that every generator adds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Scene:
    """Fit it with `fit(scene.family, *scene.data)`. `exact` is the data before noise and outliers."""

    family: Any
    model: Any
    data: tuple[np.ndarray, ...]
    exact: tuple[np.ndarray, ...]
    inliers: np.ndarray


def corrupt(
    generator: np.random.Generator,
    model: Any,
    exact: Sequence[np.ndarray],
    boxes: Sequence[Any],
    outliers: float,
    noise: float | Sequence[float],
    family: Any = None,
) -> Scene:
    """Add Gaussian `noise`, and replace a share of the rows by points uniform in each array's (low, high) box."""
    if not 0 <= outliers <= 1:
        raise ValueError(f"outliers must be a share from 0 to 1, not {outliers}.")
    count = len(exact[0])
    inliers = generator.permutation(count) >= round(outliers * count)
    data = tuple(
        np.where(
            inliers[:, None],
            array + generator.normal(0, sigma, array.shape),
            generator.uniform(box[0], box[1], array.shape),
        )
        for array, box, sigma in zip(exact, boxes, np.broadcast_to(noise, len(exact)), strict=True)
    )
    return Scene(family or type(model), model, data, tuple(exact), inliers)
