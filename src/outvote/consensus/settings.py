"""The settings are the options of a fit that concern the engine. Kernels get them as a `Request`."""

from dataclasses import dataclass
from typing import Any

from outvote.consensus.contract import Family
from outvote.consensus.state import FamilyCode, Request

# Matches that come with a quality give a model early or not at all, so their budget is divided by this.
GUIDED_ECONOMY = 4
# A user's cost gives no sign of when to stop, so it gets this many samples.
COST_BUDGET = 1_000


@dataclass(slots=True)
class Settings:
    """`outvote.fit` describes them. Distances are in the data's units."""

    threshold: float | None = None
    sigma: float | None = None
    confidence: float = 0.99
    max_iterations: int | None = None
    time_limit: float | None = None
    seed: int = 0
    method: Any = "auto"
    sampler: str = "auto"
    polish: bool = False

    def request(self, family: Family[Any], code: FamilyCode, has_quality: bool) -> bytes:
        """Return the bytes of the `Request` for a short input in a frame of its own."""
        request, is_named = Request(), self.method != "auto"
        request.seed, request.confidence, request.sigma = self.seed, self.confidence, self.sigma or 0.0
        request.threshold = self.threshold or request.sigma * code.sigmas_in_threshold
        if is_named:
            request.budget = self.max_iterations or (COST_BUDGET if callable(self.method) else family.budget)
        else:
            economy = GUIDED_ECONOMY if has_quality and family.pairings else 1
            request.budget = self.max_iterations or family.budget // economy
        request.has_strategy = is_named or self.sampler != "auto" or family.has_response
        request.is_named, request.is_unrefined, request.keeps_piles = is_named, is_named and not self.polish, is_named
        return bytes(request)


DEFAULTS = Settings()
