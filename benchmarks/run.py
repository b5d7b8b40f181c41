"""Time outvote beside its peers on generated data, and print a Markdown table for each suite, then a summary."""

import argparse
import importlib
import json
import os
import pkgutil
import resource
import statistics
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"

import cells  # noqa: E402
from harness import TARGET_SPEED_UP, Case, measure, missing, peak_megabytes, rival  # noqa: E402

SUITES = [info.name for info in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
COLUMNS = ["Job", "Input", "ms", "Error", "MB", "Peer", "Its ms", "Its error", "Speed-up", "Notes"]
UNEXPLAINED = "**Falls short, and no reason is given.**"
SET_ASIDE = "A faster peer is set aside, since its error is over ten times outvote's."


class Row(NamedTuple):
    """What the summary needs of a measured case."""

    job: str
    size: str
    peer: str = ""
    speed_up: float = 0.0
    reason: str = ""


class Footnotes(dict):
    def __missing__(self, note: str) -> str:
        return self.setdefault(note, str(len(self) + 1))

    def lines(self) -> list[str]:
        return ["", *(f"{index}. {note}" for note, index in self.items())] if self else []


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def number(value: float) -> str:
    return "" if value != value else f"{value:,.0f}" if 100 <= value < float("inf") else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 1 else f"{ratio:.1f}×"


def measured(case: Case, footnotes: Footnotes, clock: Callable[[], float]) -> tuple[Row, list[str]]:
    peers = measure(case, clock)
    ours = peers.pop("outvote")
    texts = [case.job, case.size, number(ours.milliseconds), number(ours.error), f"{peak_megabytes(case):.1f}"]
    if not peers:
        return Row(case.job, case.size), texts + [""] * (len(COLUMNS) - len(texts))
    peer = peers[name := rival(ours, peers)]
    row = Row(case.job, case.size, name, peer.milliseconds / ours.milliseconds, case.reason or UNEXPLAINED)
    notes = [row.reason] if ours.falls_short_of(peer) else []
    if any(other.milliseconds < peer.milliseconds for other in peers.values()):
        notes.append(SET_ASIDE)
    texts += [name, number(peer.milliseconds), number(peer.error), times(row.speed_up)]
    return row, [*texts, ", ".join(footnotes[note] for note in notes)]


def table(cases: Iterable[Case], rows: list[Row], clock: Callable[[], float] = time.perf_counter) -> Iterator[str]:
    """Each case joins `rows` as soon as it is measured."""
    footnotes = Footnotes()
    yield cells.header(COLUMNS)
    for case in cases:
        row, texts = measured(case, footnotes, clock)
        rows.append(row)
        yield cells.line(texts)
    yield from footnotes.lines()


def counts(suites: dict[str, list[Row]]) -> Iterator[str]:
    yield "\n### All suites\n"
    yield cells.header(["Suite", "Rows", "With a peer", "At least twice as fast", "Slower", "Median speed-up"])
    for suite, rows in (suites | {"All": sum(suites.values(), [])}).items():
        ratios = [row.speed_up for row in rows if row.peer]
        fast, slower = sum(ratio >= TARGET_SPEED_UP for ratio in ratios), sum(ratio < 1 for ratio in ratios)
        median = times(statistics.median(ratios)) if ratios else ""
        yield cells.line([suite, len(rows), len(ratios), fast, slower, median])


def slower_rows(suites: dict[str, list[Row]]) -> Iterator[str]:
    """The sizes of one job share a line."""
    sizes, footnotes = defaultdict(list), Footnotes()
    for row in sum(suites.values(), []):
        if row.peer and row.speed_up < 1:
            sizes[row.job, row.peer, row.reason].append(f"{row.size}: {times(row.speed_up)}")
    yield "\n### Slower than the peer\n"
    yield cells.header(["Job", "Peer", "Input and speed-up", "Reason"])
    for (job, peer, reason), texts in sizes.items():
        yield cells.line([job, peer, "; ".join(texts), footnotes[reason]])
    yield from footnotes.lines()


def with_kept(suites: dict[str, list[Row]], path: Path) -> dict[str, list[Row]]:
    """These rows, and the file's rows of other suites. The file then holds both."""
    kept = json.loads(path.read_text("utf-8")) if path.exists() else {}
    suites = {suite: [Row(*row) for row in rows] for suite, rows in kept.items()} | suites
    path.write_text(json.dumps(suites), "utf-8")
    return suites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run only the rows whose 'job, input' contains this")
    parser.add_argument("--data", help="a folder of real data, as docs/benchmarks.md describes")
    parser.add_argument("--cpu", action="store_true", help="count processor time, which a busy machine disturbs less")
    parser.add_argument("--keep", type=Path, help="a JSON file of each suite's last rows, all of which are summed up")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["OUTVOTE_BENCHMARK_DATA"] = arguments.data
    suites, failed = {}, []
    for suite in arguments.suites or SUITES:
        print(f"\n### {suite}\n")
        suites[suite] = []
        try:
            cases = importlib.import_module(f"suites.{suite}").cases()
            chosen = (case for case in cases if arguments.only in f"{case.job}, {case.size}")
            for text in table(chosen, suites[suite], processor_time if arguments.cpu else time.perf_counter):
                print(text, flush=True)
        except Exception:  # the other suites are still worth their time
            traceback.print_exc()
            failed.append(suite)
        if arguments.keep:
            suites = with_kept(suites, arguments.keep)
    print(*counts(suites), *slower_rows(suites), sep="\n")
    print(cells.skipped([f"{name}, since it is not installed" for name in sorted(missing)]))
    if failed:
        print(f"\n**These suites failed, and lack their later rows: {', '.join(failed)}.**")
        sys.exit(1)


if __name__ == "__main__":
    main()
