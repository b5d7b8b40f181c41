"""A registration is a fit that has also found its pairs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from outvote.consensus.contract import ModelType
from outvote.fitting.result import Fit


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Registration(Fit[ModelType]):
    """It is a `Fit` whose model moves the source onto the target. Its rows are those of the source.

    Its `iterations` count the matches or tuples that were tried. They are not random samples, so `confidence` is NaN.

    Attributes:
        pairs: For each inlier, its row and that of its partner in the target, with shape (inliers, 2).
    """

    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))

    def __init__(self, *fields: Any, pairs: np.ndarray, **named: Any) -> None:
        super().__init__(*fields, **named)
        vars(self)["pairs"] = pairs
        pairs.setflags(write=False)


def refusal(reason: str, rows: int, tried: int = 0) -> Registration[Any]:
    """Return the result that has no model."""
    return Registration(
        "no_model", reason, None, np.full(rows, np.inf), 0.0, 0.0, tried, 0.0, pairs=np.empty((0, 2), int)
    )
