"""A round of sampling: solve samples in batches, race the solutions, and keep the best."""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote.consensus.searching.sampling import draw_samples
from outvote.consensus.workspace import BATCH, BLOCK, PYTHON_BATCH, Handle, Job, copy

FIRST_HEAT = 128  # points; each further heat doubles them
HYPOTHESES_AT_ONCE = 8  # whose errors fit in the fastest cache
RACE_LENGTH = 2048  # points that rank rough hypotheses as well as any number would
BITS_PER_INLIER = 6.0  # a generous typical gain, which sets how much a partial score can vary
EARLY_EXIT_MARGIN = 2.5  # standard deviations: a good hypothesis is dropped about once in 160 heats
RIVAL_SHARE = 0.4  # of the best polished score; a rough hypothesis below it will not overtake by polishing
DEAR_RIVAL_SHARE = 0.8  # the same, where polishing calls back into Python


@stage
def sample_round(handle: Handle, samples: int, keep: int) -> None:
    """Leave in `job.shortlist` the best `keep` hypotheses from so many samples. Empty places score zero."""
    job = handle[0]
    for place in range(len(job.shortlist_scores)):
        job.shortlist_scores[place] = 0.0
    rival = (
        (DEAR_RIVAL_SHARE if job.family.in_python else RIVAL_SHARE)
        * job.best_score
        * min(job.count, RACE_LENGTH)
        / job.count
    )
    batch = min(PYTHON_BATCH, len(job.hypotheses) // job.family.roots) if job.family.in_python else BATCH
    for done in range(0, samples, batch):
        count = solve_batch(job, min(batch, samples - done))
        for index in range(race(job, count, max(rival, job.shortlist_scores[keep - 1]), keep)):
            enlist(job, index, keep)


@subkernel
def solve_batch(job: Job, samples: int) -> int:
    """Turn fresh samples into rows of `job.hypotheses`, and return their number."""
    family, size, count = job.family, job.family.size, 0
    draw_samples(job, samples)
    evaluate(family.solve, job.known, job.base, 1, job.samples, samples, job.solutions, job.sums)
    for root in range(family.roots):
        solutions, found = job.solutions[root * size :], 0
        for sample in range(samples):
            job.order[np.uint64(found)] = sample
            found += math.isfinite(solutions[0, sample])
        for index in range(found):
            hypothesis, column = job.hypotheses[count + index], np.uint64(job.order[index])
            for entry in range(size):
                hypothesis[entry] = solutions[entry, column]
        count += found
    return count


@subkernel
def race(job: Job, count: int, bar: float, keep: int) -> int:
    """Score hypotheses on more and more points, dropping those that will miss `bar` or trail the field."""
    scores, length = job.hypothesis_scores, min(job.count, RACE_LENGTH)
    for index in range(count):
        scores[index] = 0.0
    seen = 0
    while count and seen < length:
        stop = min(max(2 * seen, BLOCK if job.family.in_python else FIRST_HEAT), length)
        add_scores(job, count, seen, stop)
        seen, mean = stop, 0.0
        expected = bar * seen / length
        needed = expected - EARLY_EXIT_MARGIN * math.sqrt(BITS_PER_INLIER * expected * (length - seen) / length)
        for index in range(count):
            mean += scores[index] / count
        count = drop_below(job, count, max(needed, mean) if count > 2 * keep and seen < length else needed)
    return count


@subkernel
def add_scores(job: Job, count: int, start: int, stop: int) -> None:
    family, errors = job.family, job.trial_errors
    at_once = len(errors) if family.in_python else HYPOTHESES_AT_ONCE
    for first in range(start, stop, BLOCK):
        block, points = job.table32[:, first:], min(BLOCK, stop - first)
        for done in range(0, count, at_once):
            group, members = job.hypotheses[done:], min(at_once, count - done)
            evaluate(family.trial_errors, job.known, group, members, block, points, errors, job.sums)
            evaluate(family.trial_score, job.reach, group, members, block, points, errors, job.sums)
            for index in range(members):
                job.hypothesis_scores[done + index] += job.sums[index]


@subkernel
def drop_below(job: Job, count: int, needed: float) -> int:
    kept = 0
    for index in range(count):
        job.order[kept] = index
        kept += job.hypothesis_scores[index] >= needed
    for index in range(kept):
        job.hypothesis_scores[index] = job.hypothesis_scores[job.order[index]]
        copy(job.hypotheses[index], job.hypotheses[job.order[index]], job.family.size)
    return kept


@subkernel
def enlist(job: Job, index: int, keep: int) -> None:
    """Insert a hypothesis into the shortlist, which stays sorted."""
    score, scores, place = job.hypothesis_scores[index], job.shortlist_scores, keep - 1
    if score > scores[place]:
        while place and score > scores[place - 1]:
            scores[place] = scores[place - 1]
            copy(job.shortlist[place], job.shortlist[place - 1], job.family.size)
            place -= 1
        scores[place] = score
        copy(job.shortlist[place], job.hypotheses[index], job.family.size)
