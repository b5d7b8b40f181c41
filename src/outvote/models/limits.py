"""Refinement within limits, by an active set.

A family's `step` holds a number that has run into its limit, so that the others find their optimum for it.
"""

from typing import Any

import numpy as np

from outvote.consensus.searching.search import Search

JUST_INSIDE = 1e-7  # of a limit: where a number is as good as on it, and yet free


class LimitedSearch(Search):
    """For a family whose `released(model, known)` moves a held number just inside its limit."""

    family: Any

    def finish(self) -> None:
        """A step may have overshot onto a limit that the optimum is short of."""
        super().finish()
        best = self.space.best[: self.family.size]
        released = self.family.released(best, self.space.known).astype(float)
        if np.abs(released - best).max() > 1e-14:
            best[:] = released
            super().finish()
