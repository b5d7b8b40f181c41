"""`outvote find`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting, options

COLUMNS = detecting.parameters("x", "y", "angle", "scale")


@click.command()
@options.source("template")
@detecting.image
@options.span("--angles", "FROM TO", default=(0, 360), help="Rotations, in degrees.")
@options.span("--scales", default=(0.5, 2.0), help="Multiples of its size.")
@click.option("--min-coverage", default=0.75, help="The share of the outline that must be seen.")
@detecting.results
def command(template: Path, image: Path, rows: Path | None, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find every copy of a shape in an image.

    TEMPLATE is a picture of the shape alone. Each copy comes with where its middle lies, its rotation and its scale.

    Example: outvote find key.png drawer.jpg --scales 0.8 1.25 --plot keys.png
    """
    shape, pixels = ov.hough.ShapeTemplate(detecting.read(template)), detecting.read(image)
    found = shape.find(pixels, **settings)
    table = detecting.table_of(found, COLUMNS, "center_error", "size_error", "angle_error")
    detecting.report(found, "copy of the template", table, pixels, rows, json, plot, template=shape)
