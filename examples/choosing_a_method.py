"""Draw where each classical method fails: the pictures of docs/choosing-a-method.md.

Run: python examples/choosing_a_method.py docs/images
"""

import sys
from pathlib import Path

import numpy as np

import outvote as ov

COLORS = ["#d55e00", "#e69f00", "#0072b2"]
SEEDS = range(20)


def on_line(generator, count, low=0, high=100):
    """Points of y = 20 + x / 2, with a noise of 1."""
    x = generator.uniform(low, high, count)
    return np.column_stack([x, 20 + x / 2]) + generator.normal(size=(count, 2))


def show(ax, title, points, fits):
    """The points, and for each label the lines of its fits."""
    ax.scatter(*points.T, s=8, color="0.55")
    ax.set(title=title, xlim=ax.get_xlim(), ylim=ax.get_ylim(), xticks=[], yticks=[])
    for (label, group), color in zip(fits.items(), COLORS[-len(fits) :], strict=True):
        for index, line in enumerate(fit.model for fit in group):
            style = {"color": color, "alpha": 1 if len(group) == 1 else 0.45, "label": None if index else label}
            ax.axline(line.point, line.point + line.direction, linewidth=1.5, **style)
    ax.legend(loc="best")


def each_once(points, *methods):
    return {method: [ov.fit(ov.Line, points, method=method)] for method in methods}


def each_seed(points, **options):
    return [ov.fit(ov.Line, points, seed=seed, **options) for seed in SEEDS]


def leverage(figure, generator):
    good = on_line(generator, 50)
    titles = {"Six outliers beside the line": (55, 90), "Six leverage points": (250, -200)}
    for ax, (title, place) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        points = np.vstack([good, generator.normal(place, 3, (6, 2))])
        show(ax, title, points, each_once(points, "least_squares", "l1", "auto"))


def thresholds(figure, generator):
    line = np.column_stack([generator.uniform(0, 1000, 150), generator.normal(size=150)])
    points = np.vstack([line, generator.uniform((0, -500), (1000, 500), (100, 2))])
    cases = [("ransac", 30, False, 40), ("msac", 30, False, 40), ("ransac", 0.1, True, 4), ("ransac", 2.5, True, 4)]
    for ax, (method, threshold, polish, height) in zip(figure.subplots(2, 2).flat, cases, strict=True):
        fits = each_seed(points, method=method, threshold=threshold, polish=polish, max_iterations=200)
        show(ax, f"Threshold {threshold}σ, shown out to ±{height}σ", points, {method + ", polished" * polish: fits})
        ax.set_ylim(-height, height)


def median(figure, generator):
    crowded, flat = figure.subplots(1, 2)
    points = np.vstack([on_line(generator, 80), generator.normal((70, 0), (4, 30), (120, 2))])
    show(crowded, "60% outliers", points, each_once(points, "lmeds", "auto"))
    scene = ov.synthetic.fundamental(500, coplanar=0.9, outliers=0.1)
    off_plane = scene.inliers & (np.arange(500) >= 450)
    for method, color in zip(["lmeds", "auto"], COLORS[1:], strict=True):
        fits = [ov.fit(ov.Fundamental, *scene.data, method=method, seed=seed) for seed in SEEDS]
        flat.semilogy([np.median(fit.residuals[off_plane]) for fit in fits], "o", color=color, label=method)
    flat.set(title="F with 90% of the points on a plane", xlabel="seed", ylabel="pixels of error off it", xticks=[])
    flat.yaxis.set_major_formatter("{x:g}")
    flat.legend()


def neighbours(figure, generator):
    ax, dimensions = figure.subplots(), range(2, 9)
    for sampler, color in ("uniform", COLORS[0]), ("napsac", COLORS[2]):
        medians = []
        for dimension in dimensions:
            scenes = [ov.synthetic.hyperplane(500, outliers=0.6, dimension=dimension, seed=seed) for seed in range(9)]
            options = {"method": "msac", "sampler": sampler, "sigma": 1.0, "max_iterations": 100_000}
            medians.append(np.median([ov.fit(scene.family, *scene.data, **options).iterations for scene in scenes]))
        ax.semilogy(dimensions, medians, "o-", color=color, label=sampler)
    ax.set(title="A hyperplane among 60% outliers", xlabel="dimension", ylabel="samples drawn", xticks=dimensions)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.legend()


def main(folder):
    for draw, size in (leverage, (9, 3.6)), (thresholds, (9, 5)), (median, (9, 3.6)), (neighbours, (6, 3.6)):
        with ov.plot.figure(Path(folder) / f"method-{draw.__name__}.png", size, dpi=90) as figure:
            draw(figure, np.random.default_rng(0))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else ".")
