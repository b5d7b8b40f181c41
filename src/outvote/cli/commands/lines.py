"""`outvote lines`"""

from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import detecting, output


def command(
    image: detecting.ImageArgument,
    angles: Annotated[detecting.Pair, typer.Option(metavar="FROM TO", help="Of the normal; 170 10 is upright.")] = (
        0,
        180,
    ),
    min_length: Annotated[float | None, typer.Option(help="In edge points. Default: 4% of the diagonal.")] = None,
    voting: detecting.VotingOption = None,
    stroke_width: detecting.StrokeOption = detecting.STROKE_WIDTH,
    edge_map: detecting.EdgeMapOption = False,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the straight lines of an image, as x cos(angle) + y sin(angle) = distance.

    Example: outvote lines road.jpg --plot lines.png
    """
    pixels = detecting.read(image, edge_map)
    edges, ballot = ov.hough.edges(pixels), dict[str, Any](angles=angles, voting=voting)
    found = ov.hough.lines(edges, min_length=min_length, stroke_width=stroke_width, **ballot)
    if plot:
        with ov.plot.figure(plot, size=(16, 5)) as figure:
            ov.plot.hough_lines(pixels, edges, ov.hough.accumulate(edges, **ballot), found, axes=figure.subplots(1, 3))
    detecting.report(found, "line", _columns, pixels, json, None)


def _columns(line: "ov.Line") -> dict[str, float]:
    angle, distance = ov.hough.polar(line)
    return {"angle": angle, "distance": distance}


def warm_up() -> None:
    image = ov.synthetic.drawing([], (32, 32))
    ov.hough.lines(image)
    ov.hough.lines(image / 255, voting="full")
