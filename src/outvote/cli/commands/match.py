"""`outvote match`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.io.files import check_output


class Relation(StrEnum):
    auto = "auto"
    fundamental = "fundamental"
    homography = "homography"
    affine = "affine"
    similarity = "similarity"


class Detector(StrEnum):
    sift = "sift"
    corners = "corners"


def command(
    first: Annotated[Path, typer.Argument(metavar="IMAGE1", help="A photo.")],
    second: Annotated[Path, typer.Argument(metavar="IMAGE2", help="Another photo of the same scene.")],
    model: Annotated[
        Relation, typer.Option(help="The relation to fit; auto chooses between fundamental and homography.")
    ] = Relation.auto,
    features: Annotated[
        Detector, typer.Option(help="sift needs the photos extra; corners suit frames of a video.")
    ] = Detector.sift,
    guided: Annotated[bool, typer.Option(help="Search again where the first fit points, and refit.")] = True,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the geometry between two photos, or say that there is none.

    Example: outvote match left.jpg right.jpg --plot matches.png
    """
    images = ov.io.read_image(first), ov.io.read_image(second)
    if plot:
        check_output(plot)
    kind = None if model is Relation.auto else getattr(ov, model.title())
    pair = ov.features.match_images(*images, kind, features=features.value, guided=guided, seed=seed)
    if plot:
        ov.plot.image_pair(plot, *images, pair)
    if json:
        choice = pair.selection.reason if pair.selection is not None else None
        output.print_json(pair.fit, choice=choice, counts=pair.counts, x1=pair.matches.x1, x2=pair.matches.x2)
    else:
        print_pair(pair)
    output.finish(pair)


def print_pair(pair: "ov.features.ImagePair") -> None:
    """What each stage found, why this relation, and the fit."""
    found = "Features: {:,} and {:,}. Matches: {putative:,} putative, {inliers:,} inliers, {final:,} final."
    print(found.format(*map(len, pair.features), **pair.counts))
    if pair.selection is not None and pair.selection.reason != pair.fit.reason:
        print(pair.selection.reason)
    output.print_fit(pair.fit)


def warm_up() -> None:
    """SIFT is OpenCV's, so corners reach every kernel."""
    first, second = (view.image for view in ov.synthetic.render_views())
    ov.features.match(*ov.features.match_images(first, second, features="corners").features, exact=True)
    ov.features.match_images(first, first, features="corners")
