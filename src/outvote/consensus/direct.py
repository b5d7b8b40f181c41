"""With cold processor caches, each call in Python costs about four microseconds, and an easy fit only a hundred.

So a fit with default settings goes straight to the driver. A `Runner` takes over only if that leaves work to do.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.consensus import driver, pool
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data.intake import NO_COLUMNS, NO_QUALITY
from outvote.consensus.estimate import Estimate
from outvote.consensus.runner import Runner, write_known
from outvote.consensus.settings import Settings
from outvote.consensus.state import read_outcome
from outvote.consensus.verify.covariance import Curvature

PADDINGS = [(NO_COLUMNS,) * (3 - count) for count in range(4)]


def estimate_directly(
    family: Family[Any], arrays: Sequence[np.ndarray], quality: np.ndarray | None, settings: Settings
) -> Estimate:
    """Return what `Runner.run` would, for a family whose code `is_direct` and at most `CAPACITY` rows of float64.

    Of the settings, only the seed may differ from the default.
    """
    code, rows = family.code, len(arrays[0])
    space, shelf = borrowed = pool.borrow(code, rows)
    space.request_bytes[:] = code.default_requests[quality is not None]
    if settings.seed:
        space.request.seed = settings.seed
    residuals, summary = np.empty(rows), np.empty(code.layout.length)
    ranks = NO_QUALITY if quality is None else quality
    event = driver.start(space, driver.FINISHED, residuals, summary, ranks, *arrays, *PADDINGS[len(arrays)])
    if event == driver.NEEDS_KNOWN:
        write_known(space, family, Frame(space.center, space.scale))
        event = driver.resume(space, driver.FINISHED, residuals, summary)
    is_settled, inliers, unusable, distinct, threshold, sigma, samples, confidence = read_outcome(space.outcome)
    if is_settled:
        shelf.append(space)
        model, curvature = code.layout.model(family, summary), Curvature(family, summary)
        numbers = inliers, unusable, distinct, threshold, sigma, samples, confidence
        return Estimate(family, "ok", model, residuals, *numbers, curvature)
    with Runner(family, arrays, quality, settings, borrowed=borrowed) as runner:
        return runner.take_up(event, residuals, summary)
