"""`outvote circles`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting


@click.command()
@detecting.image
@detecting.radii
@detecting.voting
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the circles of an image, even concentric, overlapping and half-hidden ones.

    Example: outvote circles coins.jpg --radii 10 80 --plot coins.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.circles(pixels, **settings)
    detecting.report(found, "circle", _columns, pixels, json, plot)


def _columns(circle: "ov.Circle") -> dict[str, float]:
    return dict(zip(("x", "y", "radius"), circle.parameters, strict=True))


def warm_up() -> None:
    image = ov.synthetic.drawing([], (32, 32))
    ov.hough.circles(image)
    ov.hough.circles(image > 140)
