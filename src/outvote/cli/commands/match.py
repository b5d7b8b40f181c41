"""`outvote match`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output


@click.command()
@options.source("image1")
@options.source("image2")
@click.option(
    "--model",
    type=click.Choice(["auto", "fundamental", "homography", "affine", "similarity"]),
    default="auto",
    help="The relation to fit; auto chooses between fundamental and homography, and with -o is the latter.",
)
@options.target("--output", "-o", "aligned", help="Write IMAGE2, aligned with IMAGE1, to this image.")
@click.option("--guided/--no-guided", default=True, help="Search again where the first fit points, and refit.")
@options.bundle(options.features, options.seed, options.json, options.plot)
def command(
    image1: Path, image2: Path, model: str, aligned: Path | None, json: bool, plot: Path | None, **settings: Any
) -> None:
    """Find the geometry between two photos and align them, or say that there is none.

    Example: outvote match left.jpg right.jpg --plot matches.png
    """
    from outvote.io.images.writing import holds, image_format

    if aligned and model == "fundamental":
        raise ValueError("A fundamental matrix maps a point to a line, so it cannot align photos. Leave out --model.")
    if aligned:
        image_format(aligned)
    images = ov.io.read_image(image1, full_depth=True), ov.io.read_image(image2, full_depth=True)
    kind = getattr(ov, model.title()) if model != "auto" else ov.Homography if aligned else None
    pair = ov.features.match_images(*images, kind, **settings)
    if aligned and pair:
        second = images[1] if holds(aligned, images[1].dtype) else ov.io.read_image(image2)
        ov.io.write_image(aligned, ov.export.aligned(second, pair.fit.model, images[0].shape))
    if plot:
        ov.plot.image_pair(plot, *images, pair)
    if json:
        choice = pair.selection.reason if pair.selection is not None else None
        output.print_json(pair.fit, choice=choice, counts=pair.counts, x1=pair.matches.x1, x2=pair.matches.x2)
    else:
        print_pair(pair)
    output.finish(pair)


def print_pair(pair: "ov.features.ImagePair") -> None:
    """Print what each stage found, why this relation was chosen, and the fit."""
    found = "Features: {:,} and {:,}. Matches: {putative:,} putative, {inliers:,} inliers, {final:,} final."
    print(found.format(*map(len, pair.features), **pair.counts))
    if pair.selection is not None and pair.selection.reason != pair.fit.reason:
        print(pair.selection.reason)
    output.print_fit(pair.fit)
