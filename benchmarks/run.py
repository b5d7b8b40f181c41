"""Time outvote beside its peers on generated data, and print a Markdown table for each suite."""

import argparse
import importlib
import os
import pkgutil
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"

from harness import Case, measure, peak_megabytes, rival  # noqa: E402

SUITES = [info.name for info in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
COLUMNS = ["Job", "Input", "ms", "Error", "MB", "Peer", "Its ms", "Its error", "Speed-up", "Notes"]
UNEXPLAINED = "**Falls short, and no reason is given.**"
SET_ASIDE = "A faster peer is set aside, since its error is over ten times outvote's."


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def number(value: float) -> str:
    return "" if value != value else f"{value:,.0f}" if 100 <= value < float("inf") else f"{value:.3g}"


def line(cells: list[str]) -> str:
    return "| " + " | ".join(cells + [""] * (len(COLUMNS) - len(cells))) + " |"


def row(case: Case, footnotes: dict[str, int], clock: Callable[[], float]) -> str:
    peers = measure(case, clock)
    ours = peers.pop("outvote")
    cells = [case.job, case.size, number(ours.milliseconds), number(ours.error), f"{peak_megabytes(case):.1f}"]
    if peers:
        peer = peers[name := rival(ours, peers)]
        notes = [case.reason or UNEXPLAINED] if ours.falls_short_of(peer) else []
        if any(other.milliseconds < peer.milliseconds for other in peers.values()):
            notes.append(SET_ASIDE)
        cells += [name, number(peer.milliseconds), number(peer.error), f"{peer.milliseconds / ours.milliseconds:.1f}×"]
        cells.append(", ".join(str(footnotes.setdefault(note, len(footnotes) + 1)) for note in notes))
    return line(cells)


def table(cases: Iterable[Case], clock: Callable[[], float] = time.perf_counter) -> Iterator[str]:
    footnotes: dict[str, int] = {}
    yield line(COLUMNS)
    yield "|---" * len(COLUMNS) + "|"
    for case in cases:
        yield row(case, footnotes, clock)
    if footnotes:
        yield ""
        yield from (f"{index}. {note}" for note, index in footnotes.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run only the rows whose 'job, input' contains this")
    parser.add_argument("--data", help="a folder of real data, as docs/benchmarks.md describes")
    parser.add_argument("--cpu", action="store_true", help="count processor time, which a busy machine disturbs less")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["OUTVOTE_BENCHMARK_DATA"] = arguments.data
    for suite in arguments.suites or SUITES:
        print(f"\n### {suite}\n")
        cases = importlib.import_module(f"suites.{suite}").cases()
        chosen = (case for case in cases if arguments.only in f"{case.job}, {case.size}")
        for text in table(chosen, processor_time if arguments.cpu else time.perf_counter):
            print(text, flush=True)


if __name__ == "__main__":
    main()
