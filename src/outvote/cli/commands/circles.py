"""`outvote circles`"""

from typing import Any, cast

import outvote as ov
from outvote.cli import detecting, output


def command(
    image: detecting.ImageArgument,
    radii: detecting.RadiiOption = None,
    voting: detecting.VotingOption = None,
    stroke_width: detecting.StrokeOption = detecting.STROKE_WIDTH,
    edge_map: detecting.EdgeMapOption = False,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the circles of an image, even concentric, overlapping and half-hidden ones.

    Example: outvote circles coins.jpg --radii 10 80 --plot coins.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.circles(pixels, radii=radii, voting=cast(Any, voting), stroke_width=stroke_width)
    detecting.report(found, "circle", _columns, pixels, json, plot)


def _columns(circle: "ov.Circle") -> dict[str, float]:
    return dict(zip(("x", "y", "radius"), circle.parameters, strict=True))


def warm_up() -> None:
    image = ov.synthetic.drawing([], (32, 32))
    ov.hough.circles(image)
    ov.hough.circles(image > 140)
