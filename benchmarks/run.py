"""Time outvote beside its peers on generated data, and print a Markdown table for each suite."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"

from harness import Case, measure  # noqa: E402

SUITES = [info.name for info in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
HEADER = "| Job | Input | ms | Error | MB | Fastest peer | Its ms | Its error | Speed-up |\n" + "|---" * 9 + "|"


def number(value: float) -> str:
    return "" if value != value else f"{value:,.0f}" if 100 <= value < float("inf") else f"{value:.3g}"


def row(case: Case) -> str:
    results, megabytes = measure(case)
    ours = results.pop("outvote")
    cells = [case.job, case.size, number(ours.milliseconds), number(ours.error), f"{megabytes:.1f}"]
    if results:
        name, peer = min(results.items(), key=lambda item: item[1].milliseconds)
        cells += [name, number(peer.milliseconds), number(peer.error), f"{peer.milliseconds / ours.milliseconds:.1f}×"]
    return "| " + " | ".join(cells + [""] * (9 - len(cells))) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run only the jobs whose name contains this")
    parser.add_argument("--data", help="a folder of real matches, as suites/real.py describes")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["OUTVOTE_BENCHMARK_DATA"] = arguments.data
    for suite in arguments.suites or SUITES:
        print(f"\n### {suite}\n\n{HEADER}")
        for case in importlib.import_module(f"suites.{suite}").cases():
            if arguments.only in case.job:
                print(row(case), flush=True)


if __name__ == "__main__":
    main()
