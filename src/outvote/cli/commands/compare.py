"""`outvote compare`"""

from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.io.files import check_output, protect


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
    family = fitting.family_named(model, given)
    protect(file)
    if plot:
        check_output(plot)
    content = fitting.read_rows(file, family, columns, quality)
    options: dict[str, Any] = {"sampler": sampler, "polish": polish, "threshold": threshold, "sigma": sigma}
    options |= {"confidence": confidence, "max_iterations": max_iterations, "time_limit": time_limit, "seed": seed}
    names = [name.strip().lower() for name in methods.split(",")] if methods else None
    comparison = ov.compare(family, *content.data, methods=names, quality=content.quality, **options)
    if plot:
        with ov.plot.figure(plot, size=(12, 2 + 0.3 * len(comparison.trials))) as figure:
            ov.plot.comparison(comparison, figure=figure)
    if json:
        output.print_json(comparison)
    else:
        output.print_table(*comparison.table())
        print(f"\n{comparison.legend}")
    output.finish(any(trial.fit for trial in comparison.trials))


def warm_up() -> None:
    """Every method's score and loss."""
    ov.compare(ov.Line, *ov.synthetic.line().data)
