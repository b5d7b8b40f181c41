"""Least squares and the M-estimators draw no samples. They descend on one loss from the linear solution."""

import math

import numpy as np

from outvote.consensus.data import streaming
from outvote.consensus.state import BATCH
from outvote.consensus.strategies.classical import NamedStrategy
from outvote.consensus.strategies.criteria import median_sigma
from outvote.consensus.strategies.losses import LOSSES, Loss, squares
from outvote.consensus.verify.histogram import EXACT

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
        """Take the scale from the median error, in turns with the model, unless it is given."""
        before = -1.0
        with self.scoring_by(loss.gain):
            for _ in range(SCALE_TURNS if loss.scale != 1 else 1):
                sigma = self.request.sigma / self.space.unit or median_sigma(self.errors(), self.family.codimension)
                if abs(sigma - before) <= SETTLED_SCALE * sigma:
                    break
                scale, before = max(loss.scale * min(sigma, 1e3), EXACT), sigma
                self.descend(scale, scale if loss.truncated else math.inf, loss.tolerance)
            if on_all_rows:
                streaming.refine_on_all(self.space, self.problem.columns, loss.passes)
