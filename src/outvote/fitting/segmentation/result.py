"""This module holds the result of a segmentation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from outvote.fitting.display import html_table, model_fields
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.extents import Extent, extent_of
from outvote.fitting.segmentation.scans.merging import members_of
from outvote.fitting.segmentation.scans.surface import Surface

# A table shows a model only if it has at most this many numbers, since a matrix on one line is unreadable.
MOST_NUMBERS = 8


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segmentation lists the structures, largest first, and the rows of each. It is true if it has any structure.

    Attributes:
        fits: A fit for each structure. Its `inliers` are all the rows near its model, whatever their label.
        labels: The index of each row's structure in `fits`, or -1 for an outlier.
        reason: The outcome, as one sentence.
    """

    fits: tuple[Fit[Any], ...]
    labels: np.ndarray
    reason: str
    _points: np.ndarray | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.labels.setflags(write=False)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return f"<Segmentation: {self.reason}>"

    @property
    def sizes(self) -> np.ndarray:
        """Return the number of rows in each structure."""
        return np.bincount(self.labels + 1, minlength=len(self.fits) + 1)[1:]

    @property
    def residuals(self) -> np.ndarray:
        """Return each row's distance to its own structure, which is infinite for an outlier."""
        residuals = np.full(len(self.labels), np.inf)
        for fit, rows in zip(self.fits, members_of(self.labels, len(self)), strict=True):
            residuals[rows] = fit.distances(rows) if isinstance(fit, Surface) else fit.residuals[rows]
        return residuals

    @cached_property
    def extents(self) -> tuple[Extent, ...]:
        """These say where each structure is, if the rows are points in space. Otherwise there are none."""
        if self._points is None:
            return ()
        groups = zip(self.fits, members_of(self.labels, len(self)), strict=True)
        return tuple(extent_of(fit.model, self._points[rows].astype(float, copy=False)) for fit, rows in groups)

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """Return a header, and a row for each structure."""
        rows = []
        for label, (fit, size) in enumerate(zip(self.fits, self.sizes, strict=True)):
            kind, noise = type(fit.model).__name__, float(f"{fit.sigma:.3g}")
            rows.append([label, kind, fit.status, int(size), noise, self._describe(label)])
        header = ["label", "model", "status", "members", "noise", "parameters"]
        columns = len(header) - (not any(row[-1] for row in rows))
        return header[:columns], [row[:columns] for row in rows]

    def _describe(self, label: int) -> str:
        """Spell a model's numbers. In space, its extent replaces those that only say where the origin is."""
        fields = model_fields(self.fits[label].model)
        if sum(map(np.size, fields.values())) > MOST_NUMBERS:
            return ""
        if self.extents and (extent := self.extents[label]).area is not None:
            fields = {"center": extent.center, "normal": fields["normal"], "area": extent.area}
        elif self.extents and extent.ends is not None:
            sizes = {name: value for name, value in fields.items() if np.ndim(value) == 0}
            fields = {"from": extent.ends[0], "to": extent.ends[1], **sizes}
        return ", ".join(f"{name} {' '.join(map(_spell, np.ravel(values)))}" for name, values in fields.items())

    def _repr_html_(self) -> str:
        header, rows = self.table()
        return html_table(self.reason, rows, header)


def _spell(number: float) -> str:
    """Six digits would round a map's coordinates to ten metres."""
    return f"{number:.3f}" if 1e3 <= abs(number) < 1e12 else f"{number:.6g}"


def assemble(groups: list[tuple[Fit[Any], np.ndarray]], rows: int, noun: str, what: str) -> Segmentation:
    """Build the result from fits and the indices of their members. `what` names a structure, and `noun` the rows."""
    groups, labels = sorted(groups, key=lambda group: -len(group[1])), np.full(rows, -1)
    for label, (_, members) in enumerate(groups):
        labels[members] = label
    held = f"{np.count_nonzero(labels >= 0):,} of {rows:,} {noun}"
    if not groups:
        reason = f"No {what}: none has more support among the {rows:,} {noun} than chance explains."
    else:
        reason = f"One {what} holds {held}." if len(groups) == 1 else f"{len(groups)} {what}s hold {held}."
    return Segmentation(tuple(fit for fit, _ in groups), labels, reason)
