"""Least squares and the M-estimators draw no samples. They descend on one loss from the linear solution."""

import math

import numpy as np

from outvote._jit import kernel
from outvote.consensus.data import streaming
from outvote.consensus.search import scoring
from outvote.consensus.state import BATCH, Workspace
from outvote.consensus.strategies.classical import NamedStrategy, descend
from outvote.consensus.strategies.criteria import median_length
from outvote.consensus.strategies.losses import LOSSES, Loss, squares
from outvote.numerics.probability import gaussian_quantile

# The scale and the model take at most this many turns.
SCALE_TURNS = 50
# The scale has settled once it changes by this share, which is far below its own uncertainty.
SETTLED_SCALE = 2e-3


class MEstimator(NamedStrategy):
    """Its loss is the one that the settings name as the method."""

    def offer(self, vector: np.ndarray) -> bool:
        return False

    def search(self) -> None:
        name, data, size = self.problem.settings.method, self.data, self.family.size
        loss, linear = LOSSES[name], self.family.linear_solution(self._rows(name == "least_squares"), data.known)
        if linear is None:  # then the start is the sample whose solution leaves the least sum of squares
            self.progress.samples = BATCH
            hypotheses, errors = self.hypotheses_from(data, BATCH)
            if not len(hypotheses):
                return
            data.model[:size] = hypotheses[np.minimum(errors[:, : data.count], 1e6).sum(axis=1).argmin()]
        else:
            data.model[:size] = np.ravel(linear)
        if linear is None or name != "least_squares":
            if loss.gain is not squares:
                self._reweight(LOSSES["total_least_squares"])
            if loss.truncated:  # it has many minima, and is customarily started from a loss that has one
                self._reweight(LOSSES["huber"])
            self._reweight(loss, on_all_rows=self.request.is_streamed)
        self.accept()

    def _rows(self, all_of_them: bool) -> np.ndarray:
        """Return the loaded points, or all the caller's usable rows, in the frame."""
        if not (all_of_them and self.request.is_streamed):
            return self.data.coordinates[:, : self.data.count].T
        table, (center, scale) = np.vstack([array.T for array in self.problem.columns], dtype=float), self.problem.frame
        table = table.compress(np.isfinite(table).all(axis=0), axis=1)
        return ((table - center[:, None]) / scale[:, None]).T

    def _reweight(self, loss: Loss, on_all_rows: bool = False) -> None:
        median = gaussian_quantile(self.family.codimension, 0.5)
        with self.scoring_by(loss.gain):
            _descend_in_turns(self.space, loss.scale, median, loss.truncated, loss.tolerance)
            if on_all_rows:
                streaming.refine_on_all(self.space, self.problem.columns, loss.passes)


@kernel
def _descend_in_turns(
    space: Workspace, sigmas: float, gaussian_median: float, truncated: bool, tolerance: float
) -> None:
    """Take sigma from the median error, in turns with the model, unless it is given. The loss's scale is `sigmas`."""
    data, before = space.data, -1.0
    for _ in range(SCALE_TURNS if sigmas != 1 else 1):
        scoring.measure(data, data.model)
        sigma = space.request.sigma / space.unit or median_length(data.errors[: data.count]) / gaussian_median
        if abs(sigma - before) <= SETTLED_SCALE * sigma:
            break
        scale, before = sigmas * min(sigma, 1e3), sigma
        descend(data, scale, scale if truncated else math.inf, tolerance)
