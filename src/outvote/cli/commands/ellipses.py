"""`outvote ellipses`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting

COLUMNS = detecting.parameters("x", "y", "longer", "shorter", "angle")


@click.command()
@detecting.image
@detecting.radii
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, rows: Path | None, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the ellipses of an image, with their semi-axes and the angle of the longer one.

    Example: outvote ellipses plates.jpg --plot plates.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.ellipses(pixels, **settings)
    table = detecting.table_of(found, COLUMNS, "center_error", "size_error", "angle_error", "roundness")
    detecting.report(found, "ellipse", table, pixels, rows, json, plot)
