"""Score outvote on its defaults beside tuned peers on real data, and print Markdown tables. See docs/benchmarks.md."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cells
import dataset
import numpy as np
from processes import keep_to_one_core
from tasks import images, matches, scans, structures
from tasks.task import Task, is_installed, mean, measure

FEWEST_CALLS = 20  # the cases of a small file are repeated, to steady its times
GOOD = 0.85  # of the best peer's score
COLUMNS = ["Task", "Cases", "Score", "Outvote", '`"ok"` and wrong', "Doubted"]
COLUMNS += ["Best peer", "It is wrong", "Fastest good peer"]


@dataclass(frozen=True)
class Table:
    title: str
    tasks: Sequence[Task]
    seeds: int = 1
    cases: int | None = None  # at most so many of a file, drawn at random
    by_group: bool = False  # whether each first part of the cases' names, such as a scene, also gets a row


TABLES = {
    "main": Table(
        "Real data", [*matches.SINGLE_MODELS, scans.PLANE, matches.UNRELATED, *structures.TASKS, *images.TASKS], seeds=3
    ),
    "wider": Table("Other scenes and matchers", list(matches.wider_tasks()), seeds=3, by_group=True),
    "unranked": Table("Without match quality", [matches.without_quality(task) for task in matches.SINGLE_MODELS]),
    "scans": Table("Scans", [scans.REGISTER, scans.RIGID, scans.PARTS], cases=60, by_group=True),
}


def row(title, metric, outcomes):
    """The best peer and its setting are chosen anew for each row."""
    by_seed = outcomes["outvote", ()]
    peers = {key: mean(values) for key, values in outcomes.items()}
    ours = peers.pop(("outvote", ()))
    spread = f" ± {by_seed[..., 0].mean(axis=1).std(ddof=1):.3f}" if len(by_seed) > 1 else ""
    texts = [title, by_seed.shape[1], metric, f"{ours.score:.3f}{spread}, {cells.duration(ours.milliseconds)}"]
    texts += [cells.percent(ours.wrong), cells.percent(ours.doubted)]
    if not peers:
        return cells.line([*texts, "", "", ""])
    best = max(peers, key=lambda key: (peers[key].score, -peers[key].milliseconds))
    good = [key for key in peers if peers[key].score >= GOOD * peers[best].score]
    fastest = min(good, key=lambda key: peers[key].milliseconds)
    first, second = (f"{key[0]}: {cells.score_and_time(peers[key])}" for key in (best, fastest))
    return cells.line([*texts, first, cells.percent(peers[best].wrong), "the same" if fastest == best else second])


def group_rows(task, cases, outcomes):
    groups = np.array([case.name.split("/")[0] if "/" in case.name else "" for case in cases])
    for group in sorted(set(groups) - {""}):
        yield row(f"{task.title}: {group}", "", {key: values[:, groups == group] for key, values in outcomes.items()})


def setting_rows(task, outcomes):
    for name, setting in sorted(outcomes, key=lambda key: -mean(outcomes[key]).score):
        figures = cells.score_and_time(mean(outcomes[name, setting]))
        yield cells.line([task.title, name, ", ".join(map(str, setting)), figures])


def load(task, folder, most):
    cases = dataset.read(folder, task.file)
    return task.prepare([cases[index] for index in np.random.default_rng(0).permutation(len(cases))[:most]], folder)


def lines(table, folder, alone=False, sweep=False):
    skipped, groups, settings = [], [], []
    yield f"\n### {table.title}{f', mean of {table.seeds} seeds' if table.seeds > 1 else ''}\n"
    yield cells.header(COLUMNS)
    for task in table.tasks:
        if absent := [module for module in task.needs if not is_installed(module)]:
            skipped.append(f"{task.title}, since {' and '.join(absent)} is not installed")
            continue
        try:
            cases = load(task, folder, table.cases)
        except FileNotFoundError as error:
            skipped.append(f"{task.title}, since {Path(error.filename).name} is missing")
            continue
        wanted = [] if alone else task.peers
        present = [peer for peer in wanted if is_installed(peer.module)]
        skipped += [f"{peer.name}, since {peer.module} is not installed" for peer in wanted if peer not in present]
        outcomes = measure(replace(task, peers=present), cases, table.seeds, sweep, FEWEST_CALLS)
        yield row(task.title, task.metric, outcomes)
        if table.by_group:
            groups += group_rows(task, cases, outcomes)
        settings += setting_rows(task, outcomes)
    if groups:
        yield from ["\nThe same by group:\n", cells.header(COLUMNS), *groups]
    if sweep:
        yield from ["", cells.header(["Task", "Entrant", "Setting", "Score and time"]), *settings]
    yield cells.skipped(skipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--table", choices=TABLES, action="append", help="print this table; all by default")
    parser.add_argument("--only", default="", help="run only the tasks whose title contains this")
    parser.add_argument("--cases", type=int, help="use at most this many cases of a file")
    parser.add_argument("--seeds", type=int, help="average over this many seeds")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--sweep", action="store_true", help="run the peers over their whole grids, and list them all")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    keep_to_one_core()
    for table in map(TABLES.get, arguments.table or TABLES):
        if tasks := [task for task in table.tasks if arguments.only in task.title]:
            cases, seeds = arguments.cases or table.cases, arguments.seeds or table.seeds
            table = replace(table, tasks=tasks, cases=cases, seeds=seeds)
            for text in lines(table, arguments.data, arguments.alone, arguments.sweep):
                print(text, flush=True)


if __name__ == "__main__":
    main()
