"""Refining where a template lies, by Gauss-Newton steps on the distances from its outline to the nearest edges.

A pose is (x, y, a, b): it takes the template's point (u, v) to (x + a u - b v, y + b u + a v).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D
from outvote.hough.edgels.evidence import AGREEMENT, BAND, REACH, oriented_minus_log_nfa, weigh
from outvote.hough.edgels.grid import ACROSS, FACING, Grid, claim
from outvote.hough.edgels.suppression import STRENGTH
from outvote.hough.least_squares import add_equation, clear
from outvote.hough.lines.bands import gather
from outvote.numerics.cholesky import UNBOUNDED, determinant, factorize, solve

# Samples of the outline in the rough steps: sixteen for each unknown.
ROUGH_SAMPLES = 64
# Steps in which the band narrows from a cell of the votes to that of an edge.
ROUGH_STEPS = 6
NARROWING = 0.7
# Steps with all samples, after which a pose moves by hundredths of a pixel.
FINE_STEPS = 4
# The share of the required coverage below which a pose is given up early, while it is still off.
ROUGH_COVERAGE = 0.7
# Pixels along the outline, within which a sample looks for its edge. They hold one point even of a diagonal.
HALF_STRETCH = 1.0
# The share of the normal equations' diagonal that holds still what the outline leaves open, such as a circle's turn.
DAMPING = 1e-3
# The share of the coverage that is lost where the contrast is as often the template's as its reverse.
MIXED_DISCOUNT = 0.15
# What the edges seen say about the pose, as a determinant, over what the whole outline would say. Two sides of a
# triangle may be most of its outline, but they leave its size open.
LEAST_INFORMATION = 0.06
# Pixels on each side, in which edges that run along the outline are counted. A stroke's other edge is a small part.
PARALLEL_REACH = 10.0
QUALITY = 4  # the column after a pose, in a table of them


class Outline(NamedTuple):
    """A template as kernels see it."""

    samples: F64_2D  # rows of u, v and the unit normal; any first few cover it evenly
    length: float
    signed: bool  # whether its normals, and the image's, tell dark from light
    min_coverage: float
    system: F64_3D  # normal equations: of the edges seen, of the whole outline, and a copy of each


@kernel
def refine(grid: Grid, outline: Outline, poses: F64_2D, radius: float, slack: float, patience: int) -> None:
    """Refine poses that may be off by `slack` of their size, and give each its quality, or 0 if it fails.

    The rest are given up once `patience` in a row have failed.
    """
    failures = 0
    for index in range(len(poses)):
        pose = poses[index]
        pose[QUALITY] = 0.0
        if failures <= patience:
            band = math.hypot(pose[2], pose[3]) * radius * slack + 2
            for step in range(ROUGH_STEPS + FINE_STEPS):
                count, band = (ROUGH_SAMPLES, band) if step < ROUGH_STEPS else (len(outline.samples), BAND)
                coverage, pose[QUALITY] = _improve(grid, outline, count, pose, band)
                band = max(NARROWING * band, BAND)
                if not coverage >= ROUGH_COVERAGE * outline.min_coverage:
                    break
            failures = 0 if pose[QUALITY] >= outline.min_coverage else failures + 1


@kernel
def validate_and_claim(grid: Grid, outline: Outline, pose: F64_1D, places: int, claimed: int) -> tuple[float, int]:
    """If a pose stands on the points that are still free, claim them after the `claimed` others.

    Returns its minus log NFA, and the number now claimed.
    """
    samples = outline.samples
    quality = _improve(grid, outline, len(samples), pose, BAND)[1]
    if not quality >= outline.min_coverage:
        return 0.0, claimed
    # Each sample stands for its own stretch of the outline.
    half = math.hypot(pose[2], pose[3]) * outline.length / len(samples) / 2
    support = background = parallel = 0
    for sample in samples:
        count = gather(grid, _placed(sample, pose), -half, half, PARALLEL_REACH)
        support, parallel = (
            support + weigh(grid, count, 0.0, BAND, 0),
            parallel + weigh(grid, count, 0.0, PARALLEL_REACH, 0),
        )
        for place in range(count):
            background += abs(grid.measures[ACROSS, place]) <= REACH
    # Chance alone covers as much of the outline as of the bands beside it, and among stripes that is most of it.
    by_chance = min(quality * (parallel - support) * BAND / (PARALLEL_REACH - BAND) / max(support, 1), quality)
    if quality - by_chance <= outline.min_coverage * (1 - by_chance) or not _is_held(outline, by_chance):
        return 0.0, claimed
    score = oriented_minus_log_nfa(grid, support, background, BAND / REACH, 4, places)
    if score > 0:
        for sample in samples:
            count = gather(grid, _placed(sample, pose), -2 * half, 2 * half, BAND)
            weigh(grid, count, 0.0, BAND, 0)
            claimed = claim(grid, count, claimed)
    return score, claimed


@subkernel
def _is_held(outline: Outline, by_chance: float) -> bool:
    """Whether the edges seen resist every change of the pose more than those that chance gives would.

    Long, parallel edges may be most of an outline. They slide along any others, and only the rest tells a copy.
    """
    excess, seen, whole = outline.system[0], outline.system[2], outline.system[3]
    for entry in range(excess.size):
        excess.flat[entry] = seen.flat[entry] - by_chance * whole.flat[entry]
    return factorize(excess, 4, 0.0, 0.0, UNBOUNDED) > 0


@subkernel
def _placed(sample: Any, pose: Any) -> tuple[float, float, float, float]:
    """The tangent at a sample, as a line in the image."""
    u, v, normal_u, normal_v, a, b = sample[0], sample[1], sample[2], sample[3], pose[2], pose[3]
    shrink = 1 / math.sqrt(a * a + b * b)
    x, y = pose[0] + a * u - b * v, pose[1] + b * u + a * v
    return x, y, (a * normal_u - b * normal_v) * shrink, (b * normal_u + a * normal_v) * shrink


@subkernel
def _improve(grid: Grid, outline: Outline, count: int, pose: Any, band: float) -> tuple[float, float]:
    """Take one step with the first `count` samples. Returns the share that had an edge within `band`, and a quality.

    The quality is that share, less for edges that fit loosely or change their contrast, and 0 if the pose is open.
    """
    samples, seen, whole = outline.samples[:count], outline.system[0], outline.system[1]
    clear(outline.system)
    matched = closeness = polarity = 0.0
    for sample in samples:
        tangent, distance, facing, most = _placed(sample, pose), band, 0.0, 0.0
        for place in range(gather(grid, tangent, -HALF_STRETCH, HALF_STRETCH, band)):
            # In texture the nearest edge is often a faint one, and a template has only its strong edges.
            across, cosine = np.float64(grid.measures[ACROSS, place]), np.float64(grid.measures[FACING, place])
            appeal = grid.points[grid.near[place], STRENGTH] * (1 - (across / band) ** 2)
            if abs(cosine) > AGREEMENT and appeal > most:
                distance, facing, most = across, cosine, appeal
        u, v, normal_x, normal_y = sample[0], sample[1], tangent[2], tangent[3]
        terms = normal_x, normal_y, normal_x * u + normal_y * v, normal_y * u - normal_x * v, distance
        add_equation(whole, terms, 1.0)
        if facing:
            add_equation(seen, terms, (1 - (distance / band) ** 2) ** 2)
            matched, closeness, polarity = matched + 1, closeness + 1 - (distance / band) ** 4, polarity + facing
    shift, turn = whole[0, 0] + whole[1, 1], whole[2, 2] + whole[3, 3]
    for entry in range(4):
        seen[entry, entry] += DAMPING * (shift if entry < 2 else turn)
        whole[entry, entry] += DAMPING * (shift if entry < 2 else turn)
    for entry in range(seen.size):
        outline.system[2].flat[entry], outline.system[3].flat[entry] = seen.flat[entry], whole.flat[entry]
    solve(seen, 4, seen[4])
    factorize(whole, 4, 0.0, 0.0, UNBOUNDED)
    information = determinant(seen, 4) / determinant(whole, 4)
    for entry in range(4):
        pose[entry] += seen[4, entry]
    quality = (closeness - outline.signed * MIXED_DISCOUNT * (matched - abs(polarity))) / len(samples)
    return matched / len(samples), quality if information > LEAST_INFORMATION * outline.min_coverage else 0.0
