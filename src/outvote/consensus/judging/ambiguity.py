"""Whether a second, separate model fits as well as the best: a flat scene has two relative poses."""

import numpy as np

from outvote.consensus.formulas import compiled
from outvote.consensus.judging.degeneracy import is_supported_off, probe
from outvote.consensus.searching.refinement import refine
from outvote.consensus.searching.scoring import rescore, set_reach
from outvote.consensus.searching.search import Search
from outvote.consensus.searching.strategy import FINAL_STEPS, FINAL_TOLERANCE
from outvote.consensus.workspace import CAPACITY, ERROR, TWINNING, Workspace, take

TWIN_SHARE = 0.5  # of the inliers that a rough twin must fit
SEPARATE = 0.1  # between two models' vectors, about 5° for poses; closer ones count as one answer
DECISIVE = 3.0  # standard deviations of the difference between two scores
LEAST_NOISE, LEAST_VARIANCE = 1e-4, 1.0  # so that on exact data, how far each has converged decides nothing


def find_twin(search: Search, part: Workspace) -> np.ndarray | None:
    """The twin of a finished search's model, if the data cannot tell them apart. The better one is left as best."""
    if (twin := _separate_model(search, part)) is None:
        return None
    size, space = search.family.size, search.space
    best = space.best[:size].copy()
    set_reach(space, *search.final_reach)
    gains = _gains(search, twin), _gains(search, best)
    lead = gains[1] - gains[0]
    if swapped := lead.sum() < 0:
        space.best[:size], part.best[:size], twin = twin, best, best
        search.finish()
    # If both were right, their scores would differ by noise alone (Vuong 1989), and by no more than if they were
    # independent. Otherwise all points lean a little one way, or a few fit only one of the models.
    fitted = gains[not swapped][gains[not swapped] > 0]
    variance = min(lead @ lead, 2 * len(fitted) * fitted.var()) + LEAST_VARIANCE
    if lead.sum() ** 2 > DECISIVE**2 * variance or is_supported_off(search, part, search.threshold, 1):
        return None
    return twin


def _separate_model(search: Search, part: Workspace) -> np.ndarray | None:
    """One that fits many inliers of the best model, and stays apart from it when refined. It is left in `part`."""
    size, space = search.family.size, search.space
    if not probe(space.handle, part.handle, search.spare.handle, compiled(search.family).records, TWINNING, TWIN_SHARE):
        return None
    best = space.best[:size].copy()
    twin = part.best[:size].copy()
    if np.linalg.norm(twin - best) < SEPARATE:
        return None
    take(part.handle, space.handle, 0.0, np.inf, CAPACITY)
    part.best[:size] = twin
    set_reach(part, *search.final_reach)
    refine(part.handle, FINAL_STEPS, FINAL_TOLERANCE / 10, 1.0)
    twin = part.best[:size].copy()
    return None if np.linalg.norm(twin - best) < SEPARATE else twin


def _gains(search: Search, model: np.ndarray) -> np.ndarray:
    """Make `model` the best, and return how much likelier it makes each point than an outlier, in nats."""
    search.space.best[: len(model)] = model
    rescore(search.space.handle)
    core, cutoff = 2 * max(search.found.sigma, LEAST_NOISE) ** 2, max(search.threshold, 3 * LEAST_NOISE) ** 2
    return np.log((cutoff + core) / (np.fmin(search.space.table[ERROR, : search.count], cutoff) + core))
