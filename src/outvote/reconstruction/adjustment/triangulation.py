"""Points from tracks that may hold wrong observations."""

from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F64_1D, F64_2D, F64_3D, I64_1D
from outvote.reconstruction.adjustment.schur import Observations, Unknowns, project

# Pairs of observations that are tried for one point. If half are wrong, all 24 fail once in 1,000 times.
MOST_TRIES = 24
# Newton steps that undo radial distortion. They double the digits each, from a start within 30%.
UNDISTORTION_STEPS = 4


@kernel
def cast_rays(poses: F64_3D, lenses: F64_2D, views: I64_1D, lens_of: I64_1D, pixels: F64_2D, rays: F64_2D) -> None:
    """Fill `rays` with the unit direction, in the world, of each pixel in its view."""
    for row in range(len(pixels)):
        pose, lens = poses[views[row]], lenses[lens_of[views[row]]]
        x, y = (pixels[row, 0] - lens[2]) / lens[0], (pixels[row, 1] - lens[3]) / (lens[0] * lens[1])
        factor = 1.0
        for _ in range(UNDISTORTION_STEPS):
            squared = (x * x + y * y) * factor * factor
            miss = factor * (1 + squared * (lens[4] + squared * lens[5])) - 1
            factor -= miss / max(1 + squared * (3 * lens[4] + 5 * squared * lens[5]), 0.2)
        x, y = x * factor, y * factor
        length = np.sqrt(1 + x * x + y * y)
        for axis in range(3):
            rays[row, axis] = (pose[0, axis] * x + pose[1, axis] * y + pose[2, axis]) / length


@kernel
def intersect_rays(unknowns: Unknowns, seen: Observations, centers: F64_2D, rays: F64_2D, tolerance: float) -> None:
    """Set each point to where two of its unit `rays` meet, choosing the two that most other observations agree with."""
    for point in range(len(unknowns.points)):
        start, count = seen.starts[point], seen.starts[point + 1] - seen.starts[point]
        lowest = np.inf
        for attempt in range(min(count * (count - 1) // 2, MOST_TRIES)):
            # Observations far apart in the list come first, since their baseline tends to be long.
            first = start + attempt % count
            second = start + (attempt + count // 2 - attempt // count) % count
            candidate = _midpoint(centers[seen.views[first]], rays[first], centers[seen.views[second]], rays[second])
            cost = 0.0
            for row in range(start, start + count):
                pose, lens = unknowns.poses[seen.views[row]], unknowns.lenses[seen.lenses[row]]
                u, v, _, _, inverse_depth = project(pose, lens, candidate)
                squared = (u - seen.pixels[row, 0]) ** 2 + (v - seen.pixels[row, 1]) ** 2
                squared *= (seen.precisions[row] / tolerance) ** 2
                cost += squared if inverse_depth > 0 and squared < 1 else 1.0
            if cost < lowest:
                lowest = cost
                for k in range(3):
                    unknowns.points[point, k] = candidate[k]
            if lowest < 1:  # no observation disagrees
                break


@subkernel
def _midpoint(origin1: Any, ray1: Any, origin2: Any, ray2: Any) -> tuple[float, float, float]:
    cosine = along1 = along2 = 0.0
    for k in range(3):
        cosine += ray1[k] * ray2[k]
        along1 += ray1[k] * (origin2[k] - origin1[k])
        along2 += ray2[k] * (origin2[k] - origin1[k])
    sine_squared = max(1 - cosine * cosine, 1e-12)
    depth1, depth2 = (along1 - cosine * along2) / sine_squared, (cosine * along1 - along2) / sine_squared
    return (
        (origin1[0] + depth1 * ray1[0] + origin2[0] + depth2 * ray2[0]) / 2,
        (origin1[1] + depth1 * ray1[1] + origin2[1] + depth2 * ray2[1]) / 2,
        (origin1[2] + depth1 * ray1[2] + origin2[2] + depth2 * ray2[2]) / 2,
    )


@kernel
def measure_angles(points: F64_2D, seen: Observations, centers: F64_2D, usable: BOOL_1D, cosines: F64_1D) -> None:
    """Give each point the cosine of the widest angle between its first usable observation and another."""
    for point in range(len(points)):
        cosines[point], first = 1.0, -1
        for row in range(seen.starts[point], seen.starts[point + 1]):
            if usable[row]:
                first = row if first < 0 else first
                product = squared1 = squared2 = 0.0
                for k in range(3):
                    a, b = (
                        points[point, k] - centers[seen.views[first], k],
                        points[point, k] - centers[seen.views[row], k],
                    )
                    product, squared1, squared2 = product + a * b, squared1 + a * a, squared2 + b * b
                cosines[point] = min(cosines[point], product / np.sqrt(squared1 * squared2))
