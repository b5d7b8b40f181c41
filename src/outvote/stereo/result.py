"""A map of depth, parallax or disparity, with its verdict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:  # a rectified pair need not load the engine
    from outvote.fitting.result import Fit

LEAST_KNOWN = 0.01  # of the pixels; fewer can be chance


@dataclass(frozen=True, eq=False)
class DepthMap:
    """A value for each pixel of the first image, NaN where unknown. It is true if enough are known.

    Attributes:
        quantity: What the values are; see the function of that name. A depth is in units of the baseline.
        fit: The relation between the images, unless they came rectified.
    """

    values: np.ndarray = field(repr=False)
    quantity: Literal["depth", "parallax", "disparity"]
    fit: "Fit[Any] | None" = None

    def __bool__(self) -> bool:
        return self.known >= LEAST_KNOWN

    @property
    def known(self) -> float:
        """The share of pixels that have a value."""
        return float(np.isfinite(self.values).mean())

    @property
    def reason(self) -> str:
        """The outcome, in a sentence or two."""
        if self.fit is not None and not self.fit:
            return f"No {self.quantity} map. {self.fit.reason}"
        if not self:
            return f"No {self.quantity} map: hardly any pixels look alike along their epipolar lines."
        return f"The {self.quantity} is known at {self.known:.0%} of the pixels."
