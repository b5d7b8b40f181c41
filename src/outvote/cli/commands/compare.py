"""`outvote compare`"""

from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.io.files import check_output, protect

HEADER = ["method", "status", "support", "error", "own threshold", "own inliers", "samples", "ms"]


def command(
    model: fitting.ModelArgument,
    file: fitting.FileArgument,
    methods: Annotated[str | None, typer.Option(help="With commas, such as ransac,lmeds; all by default.")] = None,
    sampler: Annotated[str, typer.Option(help="For the named methods: uniform, prosac, guided or napsac.")] = "auto",
    polish: Annotated[bool, typer.Option("--polish", help="Refine each result as the default does its own.")] = False,
    given: fitting.GivenOption = None,
    columns: fitting.ColumnsOption = None,
    quality: fitting.QualityOption = None,
    threshold: fitting.ThresholdOption = None,
    sigma: fitting.SigmaOption = None,
    confidence: fitting.ConfidenceOption = 0.99,
    max_iterations: fitting.IterationsOption = None,
    time_limit: fitting.TimeLimitOption = None,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Run the classical methods beside the default on the rows of a file.

    Example: outvote compare line points.csv --plot methods.png
    """
    from outvote.fitting.comparison import compare

    family = fitting.family_named(model, given)
    protect(file)
    if plot:
        check_output(plot)
    content = fitting.read_rows(file, family, columns, quality)
    options: dict[str, Any] = {"sampler": sampler, "polish": polish, "threshold": threshold, "sigma": sigma}
    options |= {"confidence": confidence, "max_iterations": max_iterations, "time_limit": time_limit, "seed": seed}
    names = [name.strip().lower() for name in methods.split(",")] if methods else None
    comparison = compare(family, *content.data, methods=names, quality=content.quality, **options)
    if plot:
        with ov.plot.figure(plot, size=(12, 2 + 0.3 * len(comparison.trials))) as figure:
            ov.plot.comparison(comparison, figure=figure)
    if json:
        output.print_json(comparison)
    else:
        output.print_table(HEADER, map(_row, comparison.trials))
        default, common = comparison.trials[0].fit, f"{comparison.threshold:.3g}"
        legend = f"Support: rows within {common}. Error: RMS residual, cut off there, of the rows that support any."
        print(f"\n{default.reason if default.model is None else legend}")
    output.finish(any(trial.fit for trial in comparison.trials))


def _row(trial: Any) -> list[Any]:
    fit = trial.fit
    error, threshold, milliseconds = (float(f"{x:.3g}") for x in (trial.error, fit.threshold, 1000 * trial.seconds))
    return [trial.method, fit.status, trial.support, error, threshold, fit.inliers.sum(), fit.iterations, milliseconds]


def warm_up() -> None:
    """Every method's score and loss."""
    from outvote.fitting.comparison import compare

    compare(ov.Line, *ov.synthetic.line().data)
