"""Improving a model by reweighted, damped Gauss-Newton steps on its geometric error."""

import math

from outvote._jit import evaluate, kernel, stage, subkernel
from outvote.consensus.searching.scoring import measure, score
from outvote.consensus.workspace import Handle, Job, copy, take_points

LEAST_DAMPING = 1e-10  # of the diagonal: only enough to hold still what the points do not determine
# Sums in float32 serve while their rounding is far below the noise, and below what sets each freedom apart.
QUICK_FROM_CORE, QUICK_FROM_TOLERANCE, QUICK_FROM_PIVOT = 1e-4, 1e-7, 3e-4  # frame units; bits; of the diagonal
LEAST_STRETCH, POLISH_STRETCH, MOST_STRETCH = 0.2, 1.3, 2.5  # of a step; see `climb`
POLISH_POINTS = 256
WIDE_STEPS, NARROW_STEPS = 1, 2
POLISH_WIDENING = 9.0  # of squared distances: a rough hypothesis misses some of its inliers by this much
POLISH_TOLERANCE = 0.03  # bits for each point


@subkernel
def solve_normal_equations(job: Job, damping: float) -> float:
    """Write the step behind the model in `job.best`, by Cholesky's method. Returns the smallest pivot's share."""
    freedoms, factor, delta = job.family.freedoms, job.factor, job.best[job.family.size :]
    position, smallest = 0, 1.0
    for row in range(freedoms):
        value = -job.normal[position]
        for column in range(row + 1):
            entry = job.normal[position + 1 + column]
            if column == row:
                entry = entry * (1 + damping) + 1e-100
            for inner in range(column):
                entry -= factor[row, inner] * factor[column, inner]
            # The diagonal is kept inverted, since it is only ever divided by.
            factor[row, column] = 1 / math.sqrt(entry) if column == row else entry * factor[column, column]
        for column in range(row):
            value -= factor[row, column] * delta[column]
        delta[row] = value * factor[row, row]
        share = entry / job.normal[position + 1 + row]
        smallest = min(smallest, share) if share > 0 else 0.0
        position += row + 2
    for row in range(freedoms - 1, -1, -1):
        delta[row] *= factor[row, row]
        for column in range(row):
            delta[column] -= factor[row, column] * delta[row]
    return smallest


@subkernel
def propose_step(job: Job, stretch: float) -> float:
    """Put in `job.trial` the model that the solved normal equations lead to. Returns the gain that they promise."""
    promised = 0.0
    for row in range(job.family.freedoms):
        promised -= job.best[job.family.size + row] * job.normal[row * (row + 3) // 2]
        job.best[job.family.size + row] *= stretch
    evaluate(job.family.step, job.known, job.best, 1, job.table, 1, job.solutions, job.sums)
    for entry in range(job.family.size):
        job.trial[entry] = job.solutions[entry, 0]
    return promised


@subkernel
def climb(job: Job, steps: int, tolerance: float, stretch: float) -> None:
    """Raise the score of `job.best`, until a step gains less than `tolerance` bits."""
    job.best_score = score(job, job.best)
    damping, moved = LEAST_DAMPING, True
    quick = job.reach[0] > QUICK_FROM_CORE**2 and tolerance > QUICK_FROM_TOLERANCE and not job.family.in_python
    for _ in range(steps):
        while True:
            if moved:
                formula = job.family.quick_normal_equations if quick else job.family.normal_equations
                evaluate(formula, job.known, job.best, 1, job.table, job.count, job.table, job.normal)
            if solve_normal_equations(job, damping) > QUICK_FROM_PIVOT or not (quick and moved):
                break
            quick = False
        promised = propose_step(job, stretch)
        if 0 <= promised < tolerance and math.isfinite(job.trial[0]):  # too small a step to be worth checking
            copy(job.best, job.trial, job.family.size)
            break
        gained = score(job, job.trial) - job.best_score
        moved = gained > 0
        if moved:
            copy(job.best, job.trial, job.family.size)
            job.best_score += gained
        if abs(gained) < tolerance * min(stretch, 1.0):
            break
        if moved:
            # Reweighting overrates the curvature of a robust score. This step has shown by how much.
            stretch = max(1.0, 1 / max((2 * stretch - gained / promised) / stretch**2, 1 / MOST_STRETCH))
            damping = max(damping / 30, LEAST_DAMPING)
        elif stretch > LEAST_STRETCH:  # damping would freeze the direction of a long, curved valley
            stretch *= 0.35
        else:
            stretch, damping = 1.0, max(damping * 100, 1e-5)


@stage
def refine(handle: Handle, steps: int, tolerance: float, stretch: float) -> None:
    """Refine the best model on all the job's points."""
    climb(handle[0], steps, tolerance, stretch)


@kernel
def linearize(handle: Handle) -> None:
    """Sum the normal equations at the best model, without moving it."""
    job = handle[0]
    score(job, job.best)
    evaluate(job.family.normal_equations, job.known, job.best, 1, job.table, job.count, job.table, job.normal)


@stage
def polish_shortlist(handle: Handle, origin: Handle, spare: Handle) -> float:
    """Polish each hypothesis in the shortlist of `origin` on points near it, and let it challenge the best model.

    Returns the share of the best score that is new.
    """
    job, shortlisted, near = handle[0], origin[0], spare[0]
    size, before = job.family.size, job.best_score
    wide_steps = WIDE_STEPS if job.guided else WIDE_STEPS + 1  # unranked samples start farther off
    for place in range(len(shortlisted.shortlist_scores)):
        if not shortlisted.shortlist_scores[place] > 0:
            break
        measure(job, shortlisted.shortlist[place], job.table, job.count)
        count = take_points(near, job, 0.0, POLISH_WIDENING * job.reach[1], POLISH_POINTS)
        copy(near.best, shortlisted.shortlist[place], size)
        for turn in range(2):
            widening, steps = (POLISH_WIDENING, wide_steps) if turn == 0 else (1.0, NARROW_STEPS)
            near.reach[0], near.reach[1] = widening * job.reach[0], widening * job.reach[1]
            climb(near, steps, POLISH_TOLERANCE * count, POLISH_STRETCH)
        challenge = score(job, near.best)
        if challenge > job.best_score:
            job.best_score = challenge
            copy(job.best, near.best, size)
    return 1 - before / job.best_score if job.best_score > 0 else 0.0
