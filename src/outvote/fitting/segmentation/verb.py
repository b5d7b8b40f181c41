"""This module implements `segment`, which finds all the structures in data with outliers."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.estimator import Estimator, Evaluator
from outvote.fitting.arguments import Options, as_arrays, as_family
from outvote.fitting.result import Fit
from outvote.fitting.segmentation.connection import connected_parts
from outvote.fitting.segmentation.discovery import discover
from outvote.fitting.segmentation.kinds import Kind, kinds_of
from outvote.fitting.segmentation.labelling import label_rows
from outvote.fitting.segmentation.members import fit_members
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.neighbours import Neighbours
from outvote.fitting.segmentation.result import Segmentation, assemble
from outvote.fitting.segmentation.scans.verb import surfaces_in
from outvote.fitting.segmentation.second_pass import mixture_of_leftovers, new_rows
from outvote.spatial.kd_tree import about_nearest


def segment(
    models: Any,
    /,
    *data: Any,
    connected: bool = False,
    threshold: float | None = None,
    sigma: float | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Segmentation:
    """Find how many structures the data hold, and which rows belong to each.

    Args:
        models: A kind of model, such as `Plane`, or a list of kinds that take the same arrays.
        *data: Those arrays, with one row for each point or match.
        connected: Split each structure into patches that no gap divides.
        threshold: The largest residual of a member, in the data's units. By default each structure has its own.
        sigma: The noise of one coordinate, from which the threshold follows.
        time_limit: Seconds after which no new structure is sought.
        seed: The same data and seed give the same result.
    """
    listed = models if isinstance(models, (list, tuple)) else [models]
    if not listed:
        raise ValueError("Give at least one kind of model to segment with.")
    problems = [as_arrays(as_family(model), data) for model in listed]
    options = Options(threshold=threshold, sigma=sigma, time_limit=time_limit, seed=seed)
    started, (family, arrays) = time.perf_counter(), problems[0]
    groups = surfaces_in([family for family, _ in problems], arrays, connected, options)
    if groups is None:
        groups = _structures_in(problems, connected, options)
    if groups is None:
        needed = min(family.sample_size for family, _ in problems)
        reason = f"No structure: it takes more than {needed} distinct {family.noun}."
        return Segmentation((), np.full(len(arrays[0]), -1), reason)
    result = assemble(groups, len(arrays[0]), family.noun, "structure")
    if family.inputs.get("points") == 3:
        result = replace(result, _points=np.array(arrays[0]))
    if time.perf_counter() - started > (options.time_limit or math.inf):
        return replace(result, reason=f"{result.reason[:-1]}, as far as the time limit allowed.")
    return result


def _structures_in(
    problems: Sequence[tuple[Family[Any], Sequence[np.ndarray]]], connected: bool, options: Options
) -> list[tuple[Fit[Any], np.ndarray]] | None:
    """Fit a mixture, and return each structure's fit with the rows of its members. None means too few points."""
    family = problems[0][0]
    with ExitStack() as stack:
        kinds = kinds_of([stack.enter_context(Estimator(*problem, None, options)) for problem in problems])
        kinds = [kind for kind in kinds if kind.count > kind.family.sample_size]
        if not kinds:
            return None
        measured = family.places[-1].stop
        # In a cluster a point's place is its residual, so its neighbours would only say the same again.
        coherent = all(kind.family.dimension for kind in kinds)
        mixture = Mixture(Neighbours(kinds[0].estimator.points[:measured].T.copy(), coherent), family.pairings > 0)
        return _groups(mixture, kinds, connected, np.random.default_rng(options.seed))


def _groups(
    mixture: Mixture, kinds: Sequence[Kind], connected: bool, generator: np.random.Generator
) -> list[tuple[Fit[Any], np.ndarray]]:
    """Return each structure's fit, with the rows of its members."""
    discover(mixture, kinds, generator)
    if not mixture.structures:
        return []
    first, measured = kinds[0].estimator, mixture.neighbours.points.shape[1]
    places = np.ascontiguousarray(Evaluator(first.family, first.frame).points(first.arrays)[:measured].T)
    nearest = np.full(len(places), -1)
    nearest[kinds[0].rows] = np.arange(mixture.count)
    if len(others := (nearest < 0).nonzero()[0]):
        nearest[others] = about_nearest(mixture.neighbours.table, places.take(others, axis=0))
    labels = label_rows(mixture, range(1, len(mixture.shares)), nearest)
    found = [(mixture, row, (labels == row).nonzero()[0]) for row in range(1, len(mixture.shares))]
    outliers = (labels == OUTLIERS).nonzero()[0]
    if leftovers := mixture_of_leftovers(mixture, kinds, places, labels, nearest, generator):
        second, left_over = leftovers
        discover(second, kinds, generator)
        if rows := new_rows(second, left_over):
            labels = label_rows(second, rows, about_nearest(second.neighbours.table, places[outliers]), outliers)
            found += [(second, row, outliers[labels == row]) for row in rows]
            outliers = outliers[labels == OUTLIERS]
    groups = []
    for source, row, whole in found:
        for members in connected_parts(source, row, places, whole) if connected else [whole]:
            if (fit := fit_members(source.structures[row - 1], members, outliers)) is not None:
                groups.append((fit, members[fit.residuals[members] <= fit.threshold]))
    return groups
