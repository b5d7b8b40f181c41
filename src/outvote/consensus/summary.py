"""What is kept of a search: one short array, from which the model and its covariance follow."""

from typing import Any, NamedTuple

import numpy as np

from outvote._jit import Formula, Variables, evaluate, stage
from outvote.consensus.contract import Family, Frame
from outvote.consensus.workspace import Handle, copy


class Parts(NamedTuple):
    """A summary, in order. After these come the fields of the model as users see it, if that is traced."""

    sigma: float
    core: float  # the reach of the last refinement
    cutoff: float
    vector: np.ndarray
    frame: Frame
    normal: np.ndarray  # as `formulas` packs the normal equations


class Layout:
    """Of one family's summaries."""

    def __init__(self, family: Family[Any]) -> None:
        self.ends = np.cumsum(
            [3, family.size, family.width, family.width, family.freedoms * (family.freedoms + 3) // 2]
        )
        self.length, self.to_model = int(self.ends[-1]), 0
        self.fields: list[tuple[str, Any, tuple[int, ...]]] = []
        if family.traces_to_model:
            parts = self.split(Variables.vector(self.length))
            model = family.to_model(parts.vector, parts.frame)
            for name, value in vars(model).items():
                start, self.length = self.length, self.length + np.size(value)
                self.fields.append((name, slice(start, self.length), np.shape(value)))
            self.model_type, self.to_model = type(model), Formula(dict(enumerate(model.parameters))).address

    def split(self, summary: np.ndarray) -> Parts:
        first, vector, center, scale, normal = map(summary.__getitem__, map(slice, [0, *self.ends], self.ends))
        return Parts(first[0], first[1], first[2], vector, Frame(center, scale), normal)

    def model(self, family: Family[Any], summary: np.ndarray) -> Any:
        """As users see it."""
        if not self.fields:
            parts = self.split(summary.copy())
            return family.to_model(parts.vector, parts.frame)
        summary.setflags(write=False)
        model: Any = object.__new__(self.model_type)  # its fields need no conversion
        for name, place, shape in self.fields:
            model.__dict__[name] = summary[place].reshape(shape) if shape else summary.item(place.start)
        return model


@stage
def summarize(handle: Handle, summary: np.ndarray, sigma: float) -> None:
    """Describe the best model, whose noise is `sigma` in frame units."""
    job = handle[0]
    size, width, sums = job.family.size, job.family.width, job.family.freedoms * (job.family.freedoms + 3) // 2
    summary[0], summary[1], summary[2] = sigma, job.progress.final_core, job.progress.final_cutoff
    copy(summary[3:], job.best, size)
    copy(summary[3 + size :], job.center, width)
    copy(summary[3 + size + width :], job.scale, width)
    copy(summary[3 + size + 2 * width :], job.final_normal, sums)
    if job.family.to_model:
        evaluate(job.family.to_model, job.known, summary, 1, job.table, 1, job.solutions, job.sums)
        fields = summary[3 + size + 2 * width + sums :]
        for index in range(len(fields)):
            fields[index] = job.solutions[index, 0]
