"""A round of sampling solves samples in batches, and scores their solutions preemptively (Nistér 2003).

As in the SPRT, a hypothesis is dropped once its partial score makes it unlikely to reach a bound.
"""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.sampling import draw_samples
from outvote.consensus.search.scoring import prior_cost
from outvote.consensus.state import BATCH, BLOCK, PYTHON_BATCH, PointSet

# All hypotheses are scored on this many points. Each further block doubles them.
FIRST_BLOCK = 128
# The errors of this many hypotheses fit in the fastest cache.
HYPOTHESES_AT_ONCE = 8
# This many points rank rough hypotheses as well as any number would.
SCORED_POINTS = 2048
# An inlier typically gains fewer bits than this, which sets how much a partial score can vary.
BITS_PER_INLIER = 6.0
# In standard deviations: a good hypothesis is dropped about once in 160 blocks.
EARLY_EXIT_MARGIN = 2.5
# A rough hypothesis below this share of the best polished score will not overtake it by polishing.
BOUND_SHARE = 0.4
# Where polishing calls back into Python, only those above this share are worth it.
PYTHON_BOUND_SHARE = 0.8


@stage
def sample_round(points: PointSet, samples: int, keep: int) -> None:
    """Leave in the shortlist the best `keep` hypotheses from so many samples."""
    family = points.family
    points.shortlist_scores[:] = 0.0
    share = PYTHON_BOUND_SHARE if family.in_python else BOUND_SHARE
    bound = share * points.score * min(points.count, SCORED_POINTS) / points.count
    batch = min(PYTHON_BATCH, len(points.scratch.hypotheses) // family.roots) if family.in_python else BATCH
    for done in range(0, samples, batch):
        count = solve_batch(points, min(batch, samples - done))
        count = _score_preemptively(points, count, max(bound, points.shortlist_scores[keep - 1]), keep, done // batch)
        for index in range(count):
            _insert(points, index, keep)


@subkernel
def solve_batch(points: PointSet, samples: int) -> int:
    """Turn fresh samples into the rows of the scratch hypotheses, and return their number.

    While the family's prior counts in the loss, those that it rules out are left out.
    """
    family, scratch, size, count = points.family, points.scratch, points.family.size, 0
    draw_samples(points, samples)
    evaluate(family.solve, points.known, points.base, 1, scratch.samples, samples, scratch.solutions, scratch.sums)
    solved, hypotheses = scratch.columns, scratch.hypotheses
    for root in range(family.roots):
        solutions, found = scratch.solutions[root * size :], 0
        for sample in range(samples):
            solved[np.uint64(found)] = sample
            found += math.isfinite(solutions[0, sample])
        for index in range(found):
            hypothesis, column = hypotheses[count + index], np.uint64(solved[index])
            for entry in range(size):
                hypothesis[entry] = solutions[entry, column]
        count += found
    return _drop_ruled_out(points, count) if points.loss[3] else count


@subkernel
def _drop_ruled_out(points: PointSet, count: int) -> int:
    for index in range(count):
        points.scratch.hypothesis_scores[index] = 1.0 - prior_cost(points, points.scratch.hypotheses[index])
    return _drop_below(points, count, 1e-9)


@subkernel
def _score_preemptively(points: PointSet, count: int, bound: float, keep: int, turn: int) -> int:
    """Score hypotheses on more and more points, dropping those that will miss `bound` or trail the others.

    Each `turn` begins with another block. One that happened to hold none of a few inliers would drop all their samples.
    """
    scores, length, seen = points.scratch.hypothesis_scores, min(points.count, SCORED_POINTS), 0
    scores[:count] = 0.0
    first = reordered = BLOCK if points.family.in_python else FIRST_BLOCK
    while 2 * reordered <= length:
        reordered *= 2
    while count and seen < length:
        stop = min(max(2 * seen, first), length)
        # Blocks are powers of two, so flipping bits of their start only reorders them.
        start = (seen ^ turn * first % reordered) & -max(seen, first) if seen < reordered else seen
        _add_scores(points, count, start, start + stop - seen)
        seen, mean = stop, 0.0
        expected = bound * seen / length
        needed = expected - EARLY_EXIT_MARGIN * math.sqrt(BITS_PER_INLIER * expected * (length - seen) / length)
        for index in range(count):
            mean += scores[index] / (count + 1e-6)  # a little less, so that equal scores survive rounding
        count = _drop_below(points, count, max(needed, mean) if count > 2 * keep and seen < length else needed)
    return count


@subkernel
def _add_scores(points: PointSet, count: int, start: int, stop: int) -> None:
    family, scratch, errors = points.family, points.scratch, points.scratch.hypothesis_errors
    at_once = len(errors) if family.in_python else HYPOTHESES_AT_ONCE
    for first in range(start, stop, BLOCK):
        block, priors, columns = (
            points.coordinates32[:, first:],
            points.prior_weights32[first:],
            min(BLOCK, stop - first),
        )
        for done in range(0, count, at_once):
            group, members = scratch.hypotheses[done:], min(at_once, count - done)
            evaluate(family.errors32, points.known, group, members, block, columns, errors, scratch.sums)
            evaluate(family.score32, points.loss, group, members, priors, columns, errors, scratch.sums)
            for index in range(members):
                scratch.hypothesis_scores[done + index] += scratch.sums[index]


@subkernel
def _drop_below(points: PointSet, count: int, needed: float) -> int:
    scores, hypotheses, survivors = points.scratch.hypothesis_scores, points.scratch.hypotheses, points.scratch.columns
    kept = 0
    for index in range(count):
        survivors[kept] = index
        kept += scores[index] >= needed
    for index in range(kept):
        scores[index] = scores[survivors[index]]
        copy(hypotheses[index], hypotheses[survivors[index]], points.family.size)
    return kept


@subkernel
def _insert(points: PointSet, index: int, keep: int) -> None:
    """Insert a hypothesis into the shortlist, which stays sorted."""
    score, scores, place = points.scratch.hypothesis_scores[index], points.shortlist_scores, keep - 1
    if score > scores[place]:
        while place and score > scores[place - 1]:
            scores[place] = scores[place - 1]
            copy(points.shortlist[place], points.shortlist[place - 1], points.family.size)
            place -= 1
        scores[place] = score
        copy(points.shortlist[place], points.scratch.hypotheses[index], points.family.size)
