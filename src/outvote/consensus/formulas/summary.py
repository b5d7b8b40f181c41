"""A summary is the one short array that is kept of a fit. The model and its covariance follow from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import Formula, Variables, stage
from outvote._jit.signatures import F64_1D
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data.subsets import copy
from outvote.consensus.formulas.remembering import remembered
from outvote.consensus.search.irls import apply_formula
from outvote.consensus.state import Workspace, normal_length


class Parts(NamedTuple):
    """These are the parts of a summary, in order. The fields of the model follow, if `to_model` is traced."""

    sigma: float
    redundancy: float  # the degrees of freedom from which that follows
    loss_scale: float  # of the last refinement
    truncation: float
    vector: np.ndarray
    frame: Frame
    normal_equations: np.ndarray


class Layout:
    """It says where each part is in the summaries of one family."""

    def __init__(self, family: Family[Any]) -> None:
        self.ends = np.cumsum([4, family.size, family.width, family.width, normal_length(family.freedoms)])
        self.length, self.to_model = int(self.ends[-1]), 0
        self.fields: list[tuple[str, Any, tuple[int, ...]]] = []
        if family.traces_to_model:
            parts = self.split(Variables.vector(self.length))
            model = family.to_model(parts.vector, parts.frame)
            for name, value in vars(model).items():
                start, self.length = self.length, self.length + np.size(value)
                self.fields.append((name, slice(start, self.length), np.shape(value)))
            formula = remembered(family, f"{family.key} to_model", lambda: Formula(dict(enumerate(model.parameters))))
            self.model_type, self.to_model = type(model), formula.address

    def split(self, summary: np.ndarray) -> Parts:
        first, vector, center, scale, normal = map(summary.__getitem__, map(slice, [0, *self.ends], self.ends))
        return Parts(first[0], first[1], first[2], first[3], vector, Frame(center, scale), normal)

    def model(self, family: Family[Any], summary: np.ndarray) -> Any:
        """Return the model as users see it."""
        if not self.fields:
            parts = self.split(summary.copy())
            return family.to_model(parts.vector, parts.frame)
        summary.setflags(write=False)
        model: Any = object.__new__(self.model_type)  # its fields need no conversion
        for name, place, shape in self.fields:
            model.__dict__[name] = summary[place].reshape(shape) if shape else summary.item(place.start)
        return model


@stage
def summarize(space: Workspace, summary: F64_1D) -> None:
    """Write the `Parts` of the best model."""
    data, progress, family = space.data, space.progress, space.family
    summary[0] = space.request.sigma / space.unit or data.noise.sigma
    summary[1] = math.inf if space.request.sigma else data.noise.redundancy
    summary[2], summary[3], position = progress.final_loss_scale, progress.final_truncation, 4
    for part in (data.model[: family.size], space.center, space.scale, space.final_normal_equations):
        copy(summary[position:], part, len(part))
        position += len(part)
    if family.to_model:
        apply_formula(data, family.to_model, summary, summary[position:], len(summary) - position)
