"""The settings are the options of a fit that concern the engine."""

from dataclasses import dataclass
from typing import Any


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
