"""Measure how often verdicts, noise estimates and covariances are right, and print Markdown tables."""

import argparse
import sys
from pathlib import Path

import cells
import numpy as np

import outvote as ov

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import situations  # noqa: E402

COUNTS = 30, 200, 2_000, 20_000


def refuses(model, count, clustered, seed):
    return not ov.fit(model, *situations.structureless(model, count, clustered, seed))


def flags(situation, seed):
    model, data, simpler = situation(seed)
    fit = ov.fit(model, *data)
    return fit.status == "degenerate" and isinstance(fit.simpler.model, simpler)


def accepts(make, seed):
    scene = make([30, 100, 1000][seed % 3], outliers=0.4, seed=seed)
    return bool(ov.fit(scene.family, *scene.data))


def knows_noise(make, seed):
    noise, share = [0.01, 0.1, 1, 10][seed % 4], [0.2, 0.5, 1.0][seed % 3]
    scene = make(round(200 / share), outliers=1 - share, noise=noise, seed=seed)
    fit = ov.fit(scene.family, *scene.data)
    return abs(fit.sigma / noise - 1) <= 0.15 and fit.inliers[scene.inliers].mean() >= 0.95


def finds(make, count, outliers, seed):
    return situations.finds(make(count, outliers=outliers, seed=seed))


def lines(trials):
    def share(check, *given):
        return cells.percent(np.mean([check(*given, seed) for seed in range(trials)]))

    yield f"\n### Verdicts, as shares of {trials} trials\n"
    yield cells.header(["Refused, among uniform / clustered random rows", *(f"{count:,} rows" for count in COUNTS)])
    for model in situations.FAMILIES:
        pairs = ([share(refuses, model, count, clustered) for clustered in (False, True)] for count in COUNTS)
        yield cells.line([model.__name__, *map(" / ".join, pairs)])

    yield "\n" + cells.header(
        ["Sound scenes", "Accepted", "Sigma within 15%, and 95% of inliers kept", "In the 95% region"]
    )
    for make in situations.GENERATORS:
        shares = (share(check, make) for check in (accepts, knows_noise, situations.covers))
        yield cells.line([make.__name__.capitalize(), *shares])

    yield "\n" + cells.header(["Hard scenes", "Share"])
    for situation in situations.DEGENERATE:
        yield cells.line([f"Flags {situation.__name__.replace('_', ' ')} as degenerate", share(flags, situation)])
    yield cells.line(["Fundamental: right with 95% of inliers on a plane", share(situations.finds_dominated_geometry)])
    for name, count, outliers in ("homography", 30, 0.6), ("homography", 500, 0.9), ("line", 2000, 0.98):
        title = f"{name.capitalize()}: found among {count:,} rows with {outliers:.0%} outliers"
        yield cells.line([title, share(finds, getattr(ov.synthetic, name), count, outliers)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    for text in lines(parser.parse_args().trials):
        print(text, flush=True)


if __name__ == "__main__":
    main()
