"""Moving a model by many steps at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import evaluate, kernel
from outvote.consensus.contract import Family
from outvote.consensus.formulas import compiled
from outvote.consensus.workspace import PADDING, copy


def stepped(family: Family[Any], vector: np.ndarray, deltas: np.ndarray, known: Sequence[float]) -> np.ndarray:
    """A row for the model that each row of `deltas` leads to from `vector`."""
    rows = np.empty((len(deltas), family.size + family.freedoms))
    rows[:, : family.size], rows[:, family.size :] = vector, deltas
    _step_in_place(compiled(family).step.address, np.array(known, float), rows, np.empty((family.size, PADDING)))
    return rows[:, : family.size]


@kernel
def _step_in_place(step: int, known: np.ndarray, rows: np.ndarray, output: np.ndarray) -> None:
    for row in range(len(rows)):
        evaluate(step, known, rows[row], 1, output, 1, output, output[0])
        copy(rows[row], output[:, 0], len(output))
