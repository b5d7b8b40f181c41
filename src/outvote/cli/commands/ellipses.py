"""`outvote ellipses`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting


@click.command()
@detecting.image
@detecting.radii
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the ellipses of an image, with their semi-axes and the angle of the longer one.

    Example: outvote ellipses plates.jpg --plot plates.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.ellipses(pixels, **settings)
    detecting.report(found, "ellipse", _columns, pixels, json, plot)


def _columns(ellipse: "ov.Ellipse") -> dict[str, float]:
    return dict(zip(("x", "y", "longer", "shorter", "angle"), ellipse.parameters, strict=True))


def warm_up() -> None:
    ov.hough.ellipses(ov.synthetic.drawing([], (32, 32)))
