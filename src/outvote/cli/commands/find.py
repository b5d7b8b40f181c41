"""`outvote find`"""

from pathlib import Path
from typing import Annotated

import typer

import outvote as ov
from outvote.cli import detecting, output


def command(
    template: Annotated[Path, typer.Argument(help="A picture of the shape alone.")],
    image: detecting.ImageArgument,
    angles: Annotated[detecting.Pair, typer.Option(metavar="FROM TO", help="Rotations, in degrees.")] = (0, 360),
    scales: Annotated[detecting.Pair, typer.Option(metavar="MIN MAX", help="Multiples of its size.")] = (0.5, 2.0),
    min_coverage: Annotated[float, typer.Option(help="The share of the outline that must be seen.")] = 0.75,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find every copy of a shape in an image: where the template's middle lies, its rotation and its scale.

    Example: outvote find key.png drawer.jpg --scales 0.8 1.25 --plot keys.png
    """
    shape, pixels = ov.hough.ShapeTemplate(detecting.read(template)), detecting.read(image)
    found = shape.find(pixels, angles=angles, scales=scales, min_coverage=min_coverage)
    detecting.report(found, "copy of the template", _columns, pixels, json, plot, template=shape)


def _columns(placement: "ov.hough.Placement") -> dict[str, float]:
    return dict(zip(("x", "y", "angle", "scale"), placement.parameters, strict=True))


def warm_up() -> None:
    image = ov.synthetic.drawing([[(8, 8), (40, 12), (20, 40)]], (48, 48))
    ov.hough.ShapeTemplate(image).find(image)
