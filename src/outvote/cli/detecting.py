"""What the commands that detect objects in images share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output

image = options.source("image")
edges = options.bundle(
    click.option("--stroke-width", default=5.0, help="Two edges up to this far apart are one stroke; 0 keeps both."),
    click.option("--edge-map", is_flag=True, help="The image's rarer, light or dark, pixels are edges."),
)
radii = options.span("--radii", help="By default from 5 to half the longer side.")
voting = click.option("--voting", help="gradient (the default for images) or full.")
results = options.bundle(options.json, options.plot)


def read(path: Path, edge_map: bool = False) -> Any:
    """The image, or with `edge_map` its edge pixels."""
    if not edge_map:
        return ov.io.read_image(path, full_depth=True)
    gray = ov.io.read_image(path, gray=True)
    light = gray > (int(gray.min()) + int(gray.max())) / 2
    return light if light.mean() <= 0.5 else ~light


def report(
    found: Sequence[Any],
    noun: str,
    columns: Callable[[Any], Mapping[str, float]],
    image: Any,
    json: bool,
    plot: Path | None,
    **drawing: Any,
) -> None:
    """Draw and print the detections, and end with "nothing found" if there are none."""
    if plot:
        with ov.plot.figure(plot, size=(10, min(max(10 * image.shape[0] / image.shape[1], 2), 14))) as figure:
            ov.plot.detections(image, found, ax=figure.add_subplot(), **drawing)
    if json:
        output.print_json(found)
    elif found:
        rows = [{**columns(one.model), "score": round(one.score, 1), "support": len(one.support)} for one in found]
        output.print_table(list(rows[0]), [[round(value, 3) for value in row.values()] for row in rows])
        output.note(f"Found {len(found):,}.")
    else:
        output.note(f"No {noun}: nothing in the image has more support than chance explains.")
    output.finish(found)
