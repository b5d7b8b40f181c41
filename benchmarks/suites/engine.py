"""`fit` at the edges: few rows and very many, hardly any inliers and hardly any outliers, quality, and NumPy models.

The error is the exact points' mean distance from the answer.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import peers
from harness import Case, averaged
from peers import NOISE
from suites.models import JOBS, case, fit_case

import outvote as ov

EDGES = {
    "Homography": [(20, 0.1), (50, 0.1), (1_000, 0.05), (1_000, 0.95), (100_000, 0.5)],
    "Fundamental": [(20, 0.1), (50, 0.1), (1_000, 0.05), (1_000, 0.8), (100_000, 0.5)],
    "Line": [(1_000, 0.95), (1_000_000, 0.5)],
    "Plane": [(1_000, 0.95), (1_000_000, 0.5)],
}
CALLBACK = "Nearly all the time is in the user's own functions, which both call once for each sample."


def with_quality(job, count, outliers, seed):
    """Quality is higher for inliers by one and a half standard deviations. Rows come best first, for PROSAC."""
    scene = JOBS[job][0](count, outliers=outliers, noise=NOISE, seed=1000 + seed)
    quality = 1.5 * scene.inliers + np.random.default_rng(seed).normal(size=count)
    order = np.argsort(-quality)
    scene = replace(scene, data=tuple(array[order] for array in scene.data))
    rivals = {"OpenCV PROSAC": partial(peers.opencv_matrix, "USAC_PROSAC")}
    return fit_case(job, f"{count:,} rows with quality, {outliers:.0%} outliers", scene, rivals, quality=quality[order])


def solve_parabola(points):
    return np.linalg.solve(points[..., :1] ** [2, 1, 0], points[..., 1:])[..., 0]


def parabola_distance(model, points):
    x, y = points.T
    return model @ np.array([x * x, x, np.ones_like(x)]) - y


class PeerParabola:
    @classmethod
    def from_estimate(cls, points):
        model = cls()
        model.values = solve_parabola(points) if len(points) == 3 else np.polyfit(*points.T, 2)
        return model

    def residuals(self, points):
        return parabola_distance(self.values, points)


def custom_case(batched, count, seed):
    """Both draw exactly 1,000 samples: with so many outliers, neither stops early."""
    generator, truth = np.random.default_rng(seed), np.array([0.5, -2, 30])
    x, y = generator.uniform(-20, 20, count), generator.uniform(0, 300, count)
    y[: count // 4] = np.polyval(truth, x[: count // 4]) + generator.normal(0, NOISE, count // 4)
    points = np.column_stack([x, y])
    family = ov.CustomFamily(solve_parabola, parabola_distance, sample_size=3, size=3, batched=batched)

    def peer():
        from skimage import measure

        return measure.ransac(points, PeerParabola, 3, 3 * NOISE, max_trials=1000, rng=0)[0].values

    return Case(
        f"CustomFamily, batched={batched}",
        f"{count:,} rows, 75% outliers",
        lambda: ov.fit(family, points, max_iterations=1000).model.values,
        {"scikit-image": peer},
        lambda values: np.abs(np.polyval(values - truth, x)).mean(),
        "" if batched else CALLBACK,
    )


def cases():
    for job, edges in EDGES.items():
        yield from (averaged(partial(case, job, *edge)) for edge in edges)
    for job in ("Homography", "Fundamental"):
        yield from (averaged(partial(with_quality, job, 1_000, outliers)) for outliers in (0.4, 0.8, 0.95))
    for batched in (False, True):
        yield from (averaged(partial(custom_case, batched, count)) for count in (200, 2_000, 20_000))
