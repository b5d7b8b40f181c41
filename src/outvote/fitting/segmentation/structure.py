"""A structure is a model with noise of its own, from which each point's likelihood ratio follows."""

from dataclasses import dataclass, field

import numpy as np

from outvote.consensus.estimator import refit_weighted, restart_weighted
from outvote.fitting.segmentation.kinds import Kind


@dataclass(eq=False, slots=True)
class Structure:
    """A structure's residuals follow Student's t, in frame units. Its shares, weights and odds are float32 arrays."""

    kind: Kind
    model: np.ndarray
    squared_scale: float
    refusals: dict["Structure", list[int]] = field(default_factory=dict)  # see `revision.merge`

    def weigh(self, odds: np.ndarray) -> None:
        """Write each point's likelihood, over that of an outlier."""
        self.kind.weigh(self.model, self.squared_scale, odds)

    def errors(self) -> np.ndarray:
        """Return each point's squared distance."""
        return self.kind.estimator.errors(self.model)

    def refit(self, shares: np.ndarray) -> None:
        """Refit the model and its noise scale to the points, each weighted by its share (the M step)."""
        squared_scale = refit_weighted(self.kind.workspace, self.model, self.squared_scale, shares)
        self.squared_scale = self.kind.given_scale or squared_scale

    def rival(self, kind: Kind, weights: np.ndarray, squared_scale: float) -> "Structure":
        """Return the best model of `kind` for points with these weights, from fresh samples and from this model."""
        model = self.model.copy() if kind is self.kind else np.full(kind.family.size, np.nan)
        squared_scale *= (self.kind.unit / kind.unit) ** 2
        restart_weighted(kind.workspace, model, squared_scale, weights, kind.samples // 2)
        return Structure(kind, model, squared_scale)
