"""`segment` turns here for a cloud whose points lie on surfaces."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.fitting.arguments import Options
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.scans.course import find_regions
from outvote.fitting.segmentation.scans.growing import BAND, Rules
from outvote.fitting.segmentation.scans.levels import PROBES
from outvote.fitting.segmentation.scans.shapes import MODELS, PLANE
from outvote.fitting.segmentation.scans.surface import fit_surface
from outvote.models.flats.plane import FacingPlaneFamily
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile

# Fewer points than this are searched as a whole, where a structure needs no dense neighbourhoods.
FEWEST_IN_SCAN = 1000
# A coordinate beyond this marks a missing point, as the largest float32 does.
FARTHEST = 1e30

KINDS = {type(model.family): kind for kind, model in enumerate(MODELS)} | {FacingPlaneFamily: PLANE}


def surfaces_in(
    families: Sequence[Family[Any]], arrays: Sequence[np.ndarray], connected: bool, options: Options
) -> list[tuple[Fit[Any], np.ndarray]] | None:
    """Return each surface's fit with the rows of its members, or None if this is no scan or these are no surfaces."""
    if len(arrays[0]) < FEWEST_IN_SCAN or any(type(family) not in KINDS for family in families):
        return None
    deadline = time.perf_counter() + (options.time_limit or math.inf)
    points = np.array(arrays[0], float, order="C")  # the fits keep this copy
    rows = np.flatnonzero(np.einsum("ij->i", np.abs(points)) < FARTHEST)
    if len(rows) < FEWEST_IN_SCAN or points.shape[1] != 3:
        return None
    center = np.median(points[rows[:: len(rows) // PROBES]], axis=0)
    threshold = options.threshold or (options.sigma or 0.0) * gaussian_quantile(1, INLIER_SHARE)
    kinds = [(KINDS[type(family)], family) for family in families]
    # Planes always compete, or else each wall would be a piece of a wide cylinder.
    rules = Rules({PLANE} | {kind for kind, _ in kinds}, threshold / BAND, deadline)
    found = find_regions(points.take(rows, axis=0) - center, rules, connected, np.random.default_rng(options.seed))
    if not found:
        return None
    fits = (fit_surface(region, kinds, points, center, rows[members], threshold) for region, members in found)
    return [each for each in fits if each is not None]
