"""`outvote plan`"""

from typing import Any

import click

import outvote as ov
from outvote.cli import fitting, options, output
from outvote.cli.given import family_named

USUAL_RATIOS = (0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@click.command()
@click.argument("model", required=False)
@click.option("--sample-size", type=int, help="Points in a minimal sample; by default the model's.")
@click.option("--outliers", "--outlier-ratio", "outliers", type=float, multiple=True, help="Their share, from 0 to 1.")
@click.option("--confidence", default=0.99, help="Of drawing one sample without outliers.")
@click.option("--codimension", type=int, help="Equations that a point must fit; by default the model's.")
@click.option("--sigma", default=1.0, help="The noise of one coordinate.")
@click.option("--probability", default=0.95, help="The share of inliers within the threshold.")
@fitting.given
@options.json
def command(
    model: str | None,
    sample_size: int | None,
    outliers: list[float],
    confidence: float,
    codimension: int | None,
    sigma: float,
    probability: float,
    given: list[str],
    json: bool,
) -> None:
    """Say how many samples RANSAC needs, and which threshold suits a noise level.

    Example: outvote plan homography --outliers 0.6 --sigma 0.5
    """
    if model is not None:
        family = family_named(model, given)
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
