"""`outvote lines`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting, options

COLUMNS = {"angle": lambda line: ov.hough.polar(line)[0], "distance": lambda line: ov.hough.polar(line)[1]}


@click.command()
@detecting.image
@options.span("--angles", "FROM TO", default=(0, 180), help="Of the normal; 170 10 is upright.")
@click.option("--min-length", type=float, help="In edge points; by default 4% of the diagonal.")
@detecting.voting
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, rows: Path | None, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the straight lines of an image, as x cos(angle) + y sin(angle) = distance.

    Example: outvote lines road.jpg --plot lines.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.lines(pixels, **settings)
    if plot:
        edges = ov.hough.edges(pixels)
        votes = ov.hough.accumulate(edges, angles=settings["angles"], voting=settings["voting"])
        with ov.plot.figure(plot, size=(16, 5)) as figure:
            ov.plot.hough_lines(pixels, edges, votes, found, axes=figure.subplots(1, 3))
    table = detecting.table_of(found, COLUMNS, "center_error", "angle_error")
    detecting.report(found, "line", table, pixels, rows, json, None)
