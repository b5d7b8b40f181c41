"""`outvote segments`"""

from typing import Annotated

import typer

import outvote as ov
from outvote.cli import detecting, output


def command(
    image: detecting.ImageArgument,
    min_length: Annotated[float, typer.Option(help="The least distance between the ends.")] = 0.0,
    max_gap: Annotated[float | None, typer.Option(help="The longest gap to bridge. Default: 8.")] = None,
    stroke_width: detecting.StrokeOption = detecting.STROKE_WIDTH,
    edge_map: detecting.EdgeMapOption = False,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the straight segments of an image, with their end points.

    Example: outvote segments facade.jpg --min-length 30 --json
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.segments(pixels, min_length=min_length, max_gap=max_gap, stroke_width=stroke_width)
    detecting.report(found, "segment", _columns, pixels, json, plot)


def _columns(segment: "ov.hough.Segment") -> dict[str, float]:
    return dict(zip(("x1", "y1", "x2", "y2", "length"), (*segment.parameters, segment.length), strict=True))


def warm_up() -> None:
    ov.hough.segments(ov.synthetic.drawing([], (32, 32)))
