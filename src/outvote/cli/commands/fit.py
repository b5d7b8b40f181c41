"""`outvote fit`"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

import outvote as ov
from outvote.cli import cluster, fitting, options, output
from outvote.cli.given import family_named, model_named
from outvote.io.files import STANDARD_STREAM, check_output, reading

STEM = "{}"  # in the name of an output, stands for that of the input
# From this many files on, processes gain more than it costs to start them.
MANY_FILES = 100


class Answer(NamedTuple):
    """This holds what is printed or saved for one file. The fit and the rows are there only if they are needed."""

    status: str
    reason: str
    json: str | None
    fit: "ov.Fit[Any] | None"
    content: fitting.Rows | None
    remarks: list[str]


@click.command(epilog=fitting.EPILOG)
@click.argument("model")
@options.source("files", nargs=-1, required=True, metavar="FILE...")
@options.bundle(fitting.given, fitting.columns, fitting.quality, fitting.search, fitting.stopping)
@click.option("--method", default="auto", help="A classical method by name, such as ransac, lmeds or magsac++.")
@fitting.textbook
@click.option("--prior", type=options.PATH, help="An earlier result of --json.")
@click.option("--drift", default=0.0, help="How far the model may have moved since the prior.")
@options.json
@click.option("--output", "-o", "rows", type=options.PATH, help=fitting.ROWS_HELP)
@click.option("--plot", type=options.PATH, help=options.PLOT_HELP)
@cluster.options
def command(
    model: str,
    files: Sequence[Path],
    given: list[str],
    columns: str | None,
    quality: str | None,
    prior: Path | None,
    drift: float,
    json: bool,
    rows: Path | None,
    plot: Path | None,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Fit a model to the rows of a file, and say whether it can be trusted.

    Several files give a line of JSON each, or a sentence on a terminal; {} in an output's name stands for theirs.

    Example: outvote fit plane scan.ply -o labelled.ply --plot plane.png
    """
    from outvote.fitting.parallel import map_in_order

    family, alone = family_named(model, given), len(files) == 1
    if prior:
        with reading(prior) as stream:
            earlier = ov.export.from_json(stream.read())
        settings["prior"] = ov.Prior(earlier, drift=drift)
    elif drift:
        raise ValueError("--drift needs --prior.")
    ov.fit_batch(family, [], workers=1, **settings)  # checks them before any file is read
    output.check_rows(rows, json)
    _check_outputs(files, rows, plot)
    if scheduler and STANDARD_STREAM in map(str, files):
        raise ValueError("The workers of a cluster cannot read standard input. Name a file.")
    if len(files) == 2 and model_named(model) in (ov.Rigid, ov.Similarity, ov.Translation):
        output.note("Each file is fitted on its own, and must hold a match in each row. Two clouds are not aligned.")
    json, saves = json or not (alone or sys.stdout.isatty()), bool(rows or plot)
    solve = partial(_solve, family, columns, quality, settings, json=json, saves=saves, alone=alone)
    statuses = set()
    with _workers(files, scheduler, workers, saves, solve) as running:
        answers = map_in_order(solve, [(file.absolute() if scheduler else file, file) for file in files], **running)
        watched = answers if alone else output.progress(answers, "Fitting", len(files))
        for answer, file in zip(watched, files, strict=True):
            for remark in answer.remarks:
                output.note(remark)
            if answer.fit is not None and answer.content:
                _save(answer.fit, answer.content, rows and _named_after(file, rows), plot and _named_after(file, plot))
            with fitting.beside(rows):
                _report(answer, file, alone)
            statuses.add(answer.status)
    if "invalid" in statuses:
        sys.exit(output.BAD_INPUT)
    output.finish(statuses == {"ok"})


def _workers(
    files: Sequence[Path], scheduler: str | None, workers: int | None, saves: bool, solve: Callable[[Any], Answer]
) -> AbstractContextManager[dict[str, Any]]:
    """Processes would hide which files were read, and so must not be replaced. A fork is safe only on Linux."""
    from outvote.fitting.parallel import cores

    is_plain = not (scheduler or saves or STANDARD_STREAM in map(str, files))
    if is_plain and len(files) >= MANY_FILES and (workers or cores()) > 1 and sys.platform == "linux":
        from outvote.cli.processes import forked

        if files[0].is_file():  # a pipe can be read only once
            solve((files[0], files[0]))  # loads the code, which each process would otherwise do
        return forked(workers or cores())
    return cluster.connect(scheduler, 1 if len(files) == 1 else workers)


def _solve(
    family: Any,
    columns: str | None,
    quality: str | None,
    settings: dict[str, Any],
    path_and_name: tuple[Path, Path],
    json: bool,
    saves: bool,
    alone: bool,
) -> Answer:
    """This may run on a worker, so it returns its remarks and prints nothing."""
    from outvote.fitting.batch import invalid

    path, name = path_and_name
    try:
        content = fitting.rows_in(ov.io.read_table(path), family, columns, quality)
        fit = ov.fit(family, *content.data, quality=content.quality, **settings)
        kept, remarks = content if saves else None, content.remarks
    except output.BAD_INPUT_ERRORS as error:
        if alone:
            raise
        fit, kept, remarks = invalid(error), None, []
    line = ov.export.to_json(fit, file=name) if json else None
    return Answer(fit.status, fit.reason, line, fit if saves or alone else None, kept, remarks)


def _named_after(file: Path, pattern: Path) -> Path:
    return Path(str(pattern).replace(STEM, file.stem))


def _check_outputs(files: Sequence[Path], rows: Path | None, plot: Path | None) -> None:
    paths = [_named_after(file, pattern) for pattern in (rows, plot) if pattern for file in files]
    if len(set(paths)) < len(paths):
        raise ValueError(
            f"Each file needs outputs of its own: give the files distinct names, and use -o '{STEM}-fit.csv'."
        )
    for path in paths:
        check_output(path)


def _save(fit: "ov.Fit[Any]", content: fitting.Rows, rows: Path | None, plot: Path | None) -> None:
    if plot:
        with ov.plot.figure(plot, size=(11, 5.5)) as figure:
            ov.plot.overview(fit, *content.data, names=content.names, figure=figure)
    if rows:
        content.write(rows, fit)


def _report(answer: Answer, file: Path, alone: bool) -> None:
    if answer.status == "invalid":
        output.note(f"outvote: {answer.reason}")
    if answer.json:
        print(f"{answer.json}\n", end="", flush=True)
    elif alone and answer.fit is not None:
        output.print_fit(answer.fit)
    elif answer.status != "invalid":
        print(f"{file}: {answer.reason}")
