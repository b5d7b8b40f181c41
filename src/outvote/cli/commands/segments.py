"""`outvote segments`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting


@click.command()
@detecting.image
@click.option("--min-length", default=0.0, help="The least distance between the ends.")
@click.option("--max-gap", type=float, help="The longest gap to bridge; by default 8.")
@detecting.edges
@detecting.results
def command(image: Path, edge_map: bool, json: bool, plot: Path | None, **settings: Any) -> None:
    """Find the straight segments of an image, with their end points.

    Example: outvote segments facade.jpg --min-length 30 --json
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.segments(pixels, **settings)
    detecting.report(found, "segment", _columns, pixels, json, plot)


def _columns(segment: "ov.hough.Segment") -> dict[str, float]:
    return dict(zip(("x1", "y1", "x2", "y2", "length"), (*segment.parameters, segment.length), strict=True))


def warm_up() -> None:
    ov.hough.segments(ov.synthetic.drawing([], (32, 32)))
