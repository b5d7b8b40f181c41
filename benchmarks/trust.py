"""Measure how often verdicts, noise estimates and covariances are right, and print a Markdown table."""

import argparse
import sys
from pathlib import Path

import numpy as np

import outvote as ov

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import situations  # noqa: E402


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


def checks():
    for model in situations.FAMILIES:
        for clustered in (False, True):
            for count in (30, 200, 2_000, 20_000):
                kind = "clustered" if clustered else "uniform"
                yield f"{model.__name__}: refuses {count:,} {kind} random rows", refuses, (model, count, clustered)
    for situation in situations.DEGENERATE:
        yield f"Flags {situation.__name__.replace('_', ' ')} as degenerate", flags, (situation,)
    for make in situations.GENERATORS:
        name = make.__name__.capitalize()
        yield f"{name}: accepts a sound scene", accepts, (make,)
        yield f"{name}: sigma within 15%, and 95% of inliers kept", knows_noise, (make,)
        yield f"{name}: the 95% region covers the truth", situations.covers, (make,)
    yield "Fundamental: right with 95% of inliers on a plane", situations.finds_dominated_geometry, ()
    for make, count, outliers in [("homography", 30, 0.6), ("homography", 500, 0.9), ("line", 2000, 0.98)]:

        def finds(seed, make=make, count=count, outliers=outliers):
            return situations.finds(getattr(ov.synthetic, make)(count, outliers=outliers, seed=seed))

        yield f"{make.capitalize()}: found among {count:,} rows with {outliers:.0%} outliers", finds, ()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--only", default="", help="run only the checks whose name contains this")
    arguments = parser.parse_args()
    print("| Check | Share of trials |\n|---|---|")
    for name, check, given in checks():
        if arguments.only in name:
            share = np.mean([check(*given, seed) for seed in range(arguments.trials)])
            print(f"| {name} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
