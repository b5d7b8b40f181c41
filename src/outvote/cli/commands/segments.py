"""`outvote segments`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting

COLUMNS = detecting.parameters("x1", "y1", "x2", "y2") | {"length": lambda segment: segment.length}


@click.command()
@detecting.image
@click.option("--min-length", default=0.0, help="The least distance between the ends.")
@click.option("--max-gap", type=float, help="The longest gap to bridge; by default 8.")
@click.option("--stroke-width", type=float, help=f"{detecting.STROKE_HELP} By default 5, and any for a drawn stroke.")
@detecting.edge_map
@detecting.results
def command(image: Path, edge_map: bool, rows: Path | None, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the straight segments of an image, with their end points.

    Example: outvote segments facade.jpg --min-length 30 --json
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.segments(pixels, **settings)
    table = detecting.table_of(found, COLUMNS, "center_error", "size_error", "angle_error")
    detecting.report(found, "segment", table, pixels, rows, json, plot)
