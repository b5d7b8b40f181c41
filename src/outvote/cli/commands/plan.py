"""`outvote plan`"""

from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output

USUAL_RATIOS = (0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def command(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Take both sizes from this model.")] = None,
    sample_size: Annotated[int | None, typer.Option(help="Points in a minimal sample.")] = None,
    outliers: Annotated[
        list[float] | None, typer.Option("--outliers", "--outlier-ratio", help="Their share, from 0 to 1.")
    ] = None,
    confidence: Annotated[float, typer.Option(help="Of drawing one sample without outliers.")] = 0.99,
    codimension: Annotated[int | None, typer.Option(help="Equations that a point must fit: 1 for F, 2 for H.")] = None,
    sigma: Annotated[float, typer.Option(help="The noise of one coordinate.")] = 1.0,
    probability: Annotated[float, typer.Option(help="The share of inliers within the threshold.")] = 0.95,
    given: fitting.GivenOption = None,
    json: output.JsonOption = False,
) -> None:
    """Say how many samples RANSAC needs, and which threshold suits a noise level.

    Example: outvote plan homography --outliers 0.6 --sigma 0.5
    """
    if model is not None:
        family = fitting.family_named(model, given)
        sample_size = family.sample_size if sample_size is None else sample_size
        codimension = family.codimension if codimension is None else codimension
    if sample_size is None and (outliers or codimension is None):
        raise ValueError("Name a model, or give --sample-size for the samples or --codimension for the threshold.")
    if codimension is None and sigma != 1:
        raise ValueError("A threshold needs a model or --codimension.")
    plan: dict[str, Any] = {}
    if sample_size is not None:
        rows = [(ratio, ov.required_samples(sample_size, ratio, confidence)) for ratio in outliers or USUAL_RATIOS]
        samples = [{"outlier_ratio": ratio, "samples": count} for ratio, count in rows]
        plan |= {"sample_size": sample_size, "confidence": confidence, "required": samples}
    if codimension is not None:
        threshold = ov.inlier_threshold(sigma, codimension, probability)
        plan |= {"codimension": codimension, "sigma": sigma, "probability": probability, "threshold": threshold}
    if json:
        output.print_json(plan)
        return
    if sample_size is not None:
        print(f"Samples of {sample_size} points, for a confidence of {100 * confidence:.10g}%:")
        output.print_table(["outliers", "samples"], rows)
    if codimension is not None:
        admits = f"admits {100 * probability:.10g}% of the inliers"
        print(f"A threshold of {threshold:.4g} {admits}, at sigma {sigma:g} and codimension {codimension}.")
