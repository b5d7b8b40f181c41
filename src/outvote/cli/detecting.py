"""What the commands that detect objects in images share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import output

Pair = tuple[float, float]

ImageArgument = Annotated[Path, typer.Argument(help="A photo or a drawing.")]
EdgeMapOption = Annotated[bool, typer.Option("--edge-map", help="The image's rarer, light or dark, pixels are edges.")]
StrokeOption = Annotated[float, typer.Option(help="Two edges up to this far apart are one stroke; 0 keeps them apart.")]
RadiiOption = Annotated[Pair | None, typer.Option(metavar="MIN MAX", help="Default: from 5 to half the longer side.")]
VotingOption = Annotated[str | None, typer.Option(help="gradient (the default for images) or full.")]
STROKE_WIDTH = 5.0


def read(path: Path, edge_map: bool = False) -> Any:
    """The image, or with `edge_map` its edge pixels."""
    if not edge_map:
        return ov.io.read_image(path)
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
    else:
        output.note(f"No {noun}: nothing in the image has more support than chance explains.")
    output.finish(found)
