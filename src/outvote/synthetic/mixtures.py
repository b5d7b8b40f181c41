"""Several structures in one data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.synthetic.scene import Scene


@dataclass(frozen=True)
class Structures:
    """Segment it with `segment(kinds, *data)`. `labels` index `models`, with -1 for outliers."""

    models: tuple[Any, ...]
    data: tuple[np.ndarray, ...]
    labels: np.ndarray


def combine(scenes: Sequence[Scene], seed: int = 0) -> Structures:
    """Shuffle the rows of several scenes together."""
    labels = np.concatenate([np.where(scene.inliers, label, -1) for label, scene in enumerate(scenes)])
    order = np.random.default_rng(seed).permutation(len(labels))
    data = tuple(np.concatenate(arrays)[order] for arrays in zip(*(scene.data for scene in scenes), strict=True))
    return Structures(tuple(scene.model for scene in scenes), data, labels[order])
