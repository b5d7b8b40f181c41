"""Iteratively reweighted least squares (IRLS) improves a model by damped Gauss-Newton steps on its geometric error."""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote.consensus.data.subsets import copy, take_by_error
from outvote.consensus.search.scoring import measure, score
from outvote.consensus.state import PointSet
from outvote.numerics import cholesky

# This share of the diagonal is only enough damping to hold still what the points do not determine.
LEAST_DAMPING = 1e-10
# Sums in float32 serve while their rounding is far below the noise: from a loss scale of this many frame units,
FLOAT32_FROM_SCALE = 1e-4
# and from a tolerance of this many bits,
FLOAT32_FROM_TOLERANCE = 1e-7
# and while each pivot keeps this share of its diagonal entry, so that rounding does not mix up the freedoms.
FLOAT32_FROM_PIVOT = 3e-4

# A step that fails is shortened to this share of Gauss-Newton's before it is damped.
SHORTEST_STEP = 0.2
# Reweighting overrates the curvature of a robust score, so a step may be up to this many times Gauss-Newton's.
LONGEST_STEP = 2.5
# Residuals are nearly linear over a step of this length, about in radians.
SHORT_STEP = 0.01
# Polishing begins with this length, since the scale of its loss is narrow.
POLISH_STEP = 1.3

# This many points near a hypothesis polish it about as well as all would.
POLISH_POINTS = 256
# A rough hypothesis misses some of its inliers by this many times the squared truncation.
POLISH_WIDENING = 9.0
# Polishing takes this many steps with the widened loss, and one more for unranked samples, which start farther off.
WIDE_STEPS = 1
# It then takes this many with the search's own loss.
NARROW_STEPS = 2
# It ends once a step gains fewer bits than this for each point.
POLISH_TOLERANCE = 0.03


@subkernel
def sum_normal_equations(points: PointSet, formula: int) -> None:
    """Sum them at the model, with the weights that the points have."""
    coordinates, sums = points.coordinates, points.normal_equations
    evaluate(formula, points.known, points.model, 1, coordinates, points.count, points.weights, sums)
    if points.loss[3]:
        outputs, freedoms = points.scratch.solutions, points.family.freedoms
        evaluate(points.family.prior_normal_equations, points.known, points.model, 1, coordinates, 1, outputs, sums)
        for entry in range(freedoms * (freedoms + 3) // 2):
            sums[entry] += points.loss[3] * outputs[entry, 0]


@stage
def linearize(points: PointSet) -> None:
    """Sum the normal equations at the model, without moving it."""
    score(points, points.model)
    sum_normal_equations(points, points.family.normal_equations)


@subkernel
def solve_normal_equations(points: PointSet, damping: float) -> float:
    """Write the Gauss-Newton step into scratch memory. Return the smallest pivot's share of its diagonal entry."""
    freedoms, matrix, packed = points.family.freedoms, points.scratch.factor, points.normal_equations
    step, position = points.scratch.model_and_step[points.family.size :], 0
    for row in range(freedoms):
        step[row] = -packed[position]
        copy(matrix[row], packed[position + 1 :], row + 1)
        position += row + 2
    smallest = cholesky.factorize(matrix, freedoms, damping, 1e-100, cholesky.UNBOUNDED)
    cholesky.substitute(matrix, freedoms, step)
    return smallest


@subkernel
def propose_step(points: PointSet, length: float) -> float:
    """Write the trial model that this multiple of the solved step leads to. Return the gain that the step promises."""
    family, scratch, promised = points.family, points.scratch, 0.0
    for row in range(family.freedoms):
        promised -= scratch.model_and_step[family.size + row] * points.normal_equations[row * (row + 3) // 2]
        scratch.model_and_step[family.size + row] *= length
    copy(scratch.model_and_step, points.model, family.size)
    apply_formula(points, family.step, scratch.model_and_step, scratch.trial_model, family.size)
    return promised


@subkernel
def apply_formula(points: PointSet, formula: int, vector: np.ndarray, result: np.ndarray, length: int) -> None:
    """Run a formula that reads no points, and that turns one vector into another of this length."""
    scratch = points.scratch
    evaluate(formula, points.known, vector, 1, points.coordinates, 1, scratch.solutions, scratch.sums)
    copy(result, scratch.solutions[:, 0], length)


@subkernel
def _is_short(points: PointSet) -> bool:
    """Say that of the proposed step. Along a flat valley, one that promises nothing may be long and leave it."""
    squares = 0.0
    for delta in points.scratch.model_and_step[points.family.size :][: points.family.freedoms]:
        squares += delta * delta
    return squares < SHORT_STEP**2


@stage
def irls(points: PointSet, steps: int, tolerance: float, length: float) -> None:
    """Raise the model's score until a step gains less than `tolerance` bits. The first step has this `length`."""
    family, trial = points.family, points.scratch.trial_model
    points.score = score(points, points.model)
    damping, moved = LEAST_DAMPING, True
    in_float32 = points.loss[0] > FLOAT32_FROM_SCALE**2 and tolerance > FLOAT32_FROM_TOLERANCE and not family.in_python
    for _ in range(steps):
        while True:
            if moved:
                sum_normal_equations(points, family.normal_equations32 if in_float32 else family.normal_equations)
            if solve_normal_equations(points, damping) > FLOAT32_FROM_PIVOT or not (in_float32 and moved):
                break
            in_float32 = False
        promised = propose_step(points, length)
        if 0 <= promised < tolerance and _is_short(points) and math.isfinite(trial[0]):  # not worth checking
            copy(points.model, trial, family.size)
            break
        gained = score(points, trial) - points.score
        moved = gained > 0
        if moved:
            copy(points.model, trial, family.size)
            points.score += gained
        if abs(gained) < tolerance * min(length, 1.0):
            break
        if moved:
            # This step has shown by how much reweighting overrates the curvature.
            length = max(1.0, 1 / max((2 * length - gained / promised) / length**2, 1 / LONGEST_STEP))
            damping = max(damping / 30, LEAST_DAMPING)
        elif length > SHORTEST_STEP:  # damping would freeze the direction of a long, curved valley
            length *= 0.35
        else:
            length, damping = 1.0, max(damping * 100, 1e-5)


@stage
def polish_shortlist(points: PointSet, origin: PointSet, near: PointSet) -> float:
    """Polish each hypothesis that `origin` has shortlisted on points near it, and keep it if it beats the model.

    Return the share of the model's score that is new.
    """
    size, before = points.family.size, points.score
    wide_steps = WIDE_STEPS if points.is_ranked else WIDE_STEPS + 1
    for place in range(len(origin.shortlist_scores)):
        if not origin.shortlist_scores[place] > 0:
            break
        measure(points, origin.shortlist[place])
        count = take_by_error(near, points, 0.0, POLISH_WIDENING * points.loss[1], POLISH_POINTS)
        copy(near.model, origin.shortlist[place], size)
        for widening, steps in ((POLISH_WIDENING, wide_steps), (1.0, NARROW_STEPS)):
            near.loss[0], near.loss[1] = widening * points.loss[0], widening * points.loss[1]
            irls(near, steps, POLISH_TOLERANCE * count, POLISH_STEP)
        polished = score(points, near.model)
        if polished > points.score:
            points.score = polished
            copy(points.model, near.model, size)
    return 1 - before / points.score if points.score > 0 else 0.0
