"""Work on many points, shared out among threads."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.reconstruction.adjustment.schur import Observations, Unknowns

Result = TypeVar("Result")

# Observations in a part, at least. They take some milliseconds, which is long beside the start of a thread.
SMALLEST_PART = 20_000
# Parts at most, which is enough for the cores of most machines.
MOST_PARTS = 32


def map_parts(
    function: Callable[[Unknowns, Observations], Result],
    unknowns: Unknowns,
    seen: Observations,
    workers: int | None,
    smallest: int = 0,
) -> Iterator[Result]:
    """Apply `function` to runs of the points. They do not depend on `workers`, so neither does the rounding.

    A part's points are a view of the whole array, and its observations keep their rows. It has at least
    `smallest` of them.
    """
    count = min(len(seen.views) // max(smallest, SMALLEST_PART), MOST_PARTS)
    if count < 2:
        return iter([function(unknowns, seen)])

    def run(ends: tuple[int, int]) -> Result:
        points, starts = unknowns.points[ends[0] : ends[1]], seen.starts[ends[0] : ends[1] + 1]
        return function(unknowns._replace(points=points), seen._replace(starts=starts))

    ends = np.searchsorted(seen.starts, np.linspace(0, len(seen.views), count + 1)).tolist()
    return map_in_order(run, itertools.pairwise(ends), workers, chunk_size=1)
