"""`outvote fit`"""

import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import cluster, fitting, output
from outvote.io.files import STANDARD_STREAM, check_output, protect, reading

STEM = "{}"  # in the name of an output, stands for that of the input


def command(
    model: fitting.ModelArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=fitting.FILE_HELP)],
    given: fitting.GivenOption = None,
    columns: fitting.ColumnsOption = None,
    quality: fitting.QualityOption = None,
    threshold: fitting.ThresholdOption = None,
    sigma: fitting.SigmaOption = None,
    method: fitting.MethodOption = "auto",
    sampler: fitting.SamplerOption = "auto",
    polish: Annotated[bool, typer.Option("--polish", help="Refine the result of a named method.")] = False,
    prior: Annotated[Path | None, typer.Option(metavar="FILE", help="An earlier result of --json.")] = None,
    drift: Annotated[float, typer.Option(help="How far the model may have moved since the prior.")] = 0.0,
    confidence: fitting.ConfidenceOption = 0.99,
    max_iterations: fitting.IterationsOption = None,
    time_limit: fitting.TimeLimitOption = None,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    rows: fitting.OutputOption = None,
    plot: output.PlotOption = None,
    workers: cluster.WorkersOption = None,
    scheduler: cluster.SchedulerOption = None,
) -> None:
    """Fit a model to the rows of a file, and say whether it can be trusted.

    Several files give a line of JSON each, or a sentence on a terminal; {} in an output's name stands for theirs.

    Example: outvote fit plane scan.ply -o labelled.ply --plot plane.png
    """
    from outvote.fitting.parallel import map_in_order

    family = fitting.family_named(model, given)
    options: dict[str, Any] = {"threshold": threshold, "sigma": sigma, "confidence": confidence, "seed": seed}
    options |= {"max_iterations": max_iterations, "time_limit": time_limit}
    options |= {"method": method, "sampler": sampler, "polish": polish}
    if prior:
        with reading(prior) as stream:
            earlier = ov.export.from_json(stream.read())
        options["prior"] = ov.Prior(earlier, drift=drift)
    elif drift:
        raise ValueError("--drift needs --prior.")
    ov.fit_batch(family, [], **options)  # checks the options before any file is read
    _check_outputs(files, rows, plot, json)
    solve = partial(_solve, family, columns, quality, options, keep_rows=bool(rows or plot), alone=len(files) == 1)
    statuses = set()
    with cluster.connect(scheduler) as executor:
        workers = 1 if len(files) == 1 else cluster.size(executor, workers)
        results = map_in_order(solve, [file.absolute() if executor else file for file in files], workers, executor)
        watched = results if len(files) == 1 else output.progress(results, "Fitting", len(files))
        for (fit, content), file in zip(watched, files, strict=True):
            if content:
                _save(fit, content, rows and _named_after(file, rows), plot and _named_after(file, plot))
            with redirect_stdout(sys.stderr) if str(rows) == STANDARD_STREAM else nullcontext():
                _report(fit, file, json, alone=len(files) == 1)
            statuses.add(fit.status)
    if "invalid" in statuses:
        raise typer.Exit(output.BAD_INPUT)
    output.finish(statuses == {"ok"})


def _solve(
    family: Any,
    columns: str | None,
    quality: str | None,
    options: dict[str, Any],
    file: Path,
    keep_rows: bool,
    alone: bool,
) -> "tuple[ov.Fit[Any], fitting.Rows | None]":
    from outvote.fitting.batch import invalid

    try:
        content = fitting.read_rows(file, family, columns, quality)
        return ov.fit(family, *content.data, quality=content.quality, **options), content if keep_rows else None
    except output.BAD_INPUT_ERRORS as error:
        if alone:
            raise
        return invalid(error), None


def _named_after(file: Path, pattern: Path) -> Path:
    return Path(str(pattern).replace(STEM, file.stem))


def _check_outputs(files: Sequence[Path], rows: Path | None, plot: Path | None, json: bool) -> None:
    from outvote.io.tables import output_format

    if rows and output_format(rows) and json and str(rows) == STANDARD_STREAM:
        raise ValueError("--json and -o - would both write to standard output.")
    for file in files:
        protect(file)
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
            ov.plot.overview(fit, *content.data, names=content.columns if content.table.named else None, figure=figure)
    if rows:
        ov.io.write_table(rows, content.table, residual=fit.residuals, label=fit.inliers.astype(int) - 1)


def _report(fit: "ov.Fit[Any]", file: Path, json: bool, alone: bool) -> None:
    if fit.status == "invalid":
        output.note(f"outvote: {fit.reason}")
    if json or not alone and not sys.stdout.isatty():
        output.print_json(fit, file=file)
    elif alone:
        output.print_fit(fit)
    elif fit.status != "invalid":
        print(f"{file}: {fit.reason}")


def warm_up() -> None:
    from outvote.cli.warming import warm_models

    warm_models()
