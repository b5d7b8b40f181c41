"""`outvote circles`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting

COLUMNS = detecting.parameters("x", "y", "radius")


@click.command()
@detecting.image
@detecting.radii
@detecting.voting
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, rows: Path | None, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the circles of an image, even concentric, overlapping and half-hidden ones.

    Example: outvote circles coins.jpg --radii 10 80 --plot coins.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.circles(pixels, **settings)
    table = detecting.table_of(found, COLUMNS, "center_error", "size_error", "roundness")
    detecting.report(found, "circle", table, pixels, rows, json, plot)
