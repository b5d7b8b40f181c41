"""Refining where a template lies, by Gauss-Newton steps on the distances from its outline to the nearest edges.

A pose is (x, y, a, b): it takes the template's point (u, v) to (x + a u - b v, y + b u + a v).
"""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.bands import BAND, REACH, gather, weigh
from outvote.hough.evidence import AGREEMENT, oriented_significance
from outvote.hough.grid import ACROSS, FACING, Grid, claim
from outvote.hough.linear import add_equation, clear, solve_in_place

ROUGH_SAMPLES, ROUGH_STEPS, FINE_STEPS = 64, 5, 4
HALF_STRETCH = 1.0  # pixels along the outline, within which a sample looks for its edge
DAMPING = 1e-6  # holds still what the outline leaves open, such as a circle's rotation


def as_similarity(pose: np.ndarray) -> tuple[complex, complex]:
    return complex(pose[0], pose[1]), complex(pose[2], pose[3])


@kernel
def align(
    grid: Grid,
    samples: Any,
    length: float,
    pose: Any,
    doubt: float,
    min_coverage: float,
    places: int,
    system: Any,
    claimed: int,
) -> tuple[float, int]:
    """Refine a `pose` that may be `doubt` pixels off. If it stands, claim its points after the `claimed` others.

    Returns its significance, and the number now claimed.
    """
    for step in range(ROUGH_STEPS + FINE_STEPS):
        band = max(doubt * 0.7**step, BAND) if step < ROUGH_STEPS else BAND
        coverage = _improve(grid, samples[:ROUGH_SAMPLES] if step < ROUGH_STEPS else samples[:], pose, band, system)
        if not coverage >= min_coverage * (1.0 if step == ROUGH_STEPS + FINE_STEPS - 1 else 0.8):
            return 0.0, claimed
    # Each sample stands for its own stretch of the outline.
    half, support, crowd = math.hypot(pose[2], pose[3]) * length / len(samples) / 2, 0, 0
    for sample in samples:
        count = gather(grid, _placed(sample, pose), -half, half, REACH)
        support, crowd = support + weigh(grid, count, 0.0, BAND, 0), crowd + count
    score = oriented_significance(support, crowd, BAND / REACH, 4, places)
    if score > 0:
        for sample in samples:
            count = gather(grid, _placed(sample, pose), -2 * half, 2 * half, BAND)
            weigh(grid, count, 0.0, BAND, 0)
            claimed = claim(grid, count, claimed)
    return score, claimed


@subkernel
def _placed(sample: Any, pose: Any) -> tuple[float, float, float, float]:
    """The tangent at a sample, as a line in the image."""
    u, v, normal_u, normal_v, a, b = sample[0], sample[1], sample[2], sample[3], pose[2], pose[3]
    shrink = 1 / math.sqrt(a * a + b * b)
    x, y = pose[0] + a * u - b * v, pose[1] + b * u + a * v
    return x, y, (a * normal_u - b * normal_v) * shrink, (b * normal_u + a * normal_v) * shrink


@subkernel
def _improve(grid: Grid, samples: Any, pose: Any, band: float, system: Any) -> float:
    """Take one step. Returns the share of the samples that had an edge within `band`."""
    clear(system)
    matched = 0
    for sample in samples:
        tangent, distance = _placed(sample, pose), band
        for place in range(gather(grid, tangent, -HALF_STRETCH, HALF_STRETCH, band)):
            if abs(grid.measures[FACING, place]) > AGREEMENT and abs(grid.measures[ACROSS, place]) < abs(distance):
                distance = np.float64(grid.measures[ACROSS, place])
        if abs(distance) < band:
            u, v, normal_x, normal_y = sample[0], sample[1], tangent[2], tangent[3]
            terms = normal_x, normal_y, normal_x * u + normal_y * v, normal_y * u - normal_x * v, distance
            add_equation(system, terms, (1 - (distance / band) ** 2) ** 2)
            matched += 1
    shift, turn = system[0, 0] + system[1, 1], system[2, 2] + system[3, 3]
    for entry in range(4):
        system[entry, entry] += DAMPING * (shift if entry < 2 else turn) + 1e-12
    solve_in_place(system, 4)
    for entry in range(4):
        pose[entry] += system[entry, 4]
    return matched / len(samples)
