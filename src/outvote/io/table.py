"""Named columns, and which of them a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Table:
    """The rows of a file."""

    names: list[str]
    values: np.ndarray

    def numbers(self, columns: Sequence[str] | None = None) -> np.ndarray:
        """These columns side by side, as float64; by default all that hold numbers."""
        return self.values if columns is None else self.values[:, [self.names.index(name) for name in columns]]
