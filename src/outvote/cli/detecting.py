"""What the commands that detect objects in images share."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import outvote as ov
from outvote.cli import options, output
from outvote.io.table import Table

image = options.source("image")
edge_map = click.option("--edge-map", is_flag=True, help="The image's rarer, light or dark, pixels are edges.")
STROKE_HELP = "Two edges up to this far apart are one stroke; 0 keeps both."
edges = options.bundle(click.option("--stroke-width", default=5.0, help=STROKE_HELP), edge_map)
radii = options.span("--radii", help="By default from 2 to half the longer side.")
voting = click.option("--voting", help="gradient (the default for images) or full.")
rows = options.target("--output", "-o", "rows", help="Write a row for each detection to this table; - prints CSV.")
results = options.bundle(rows, options.json, options.plot)


def read(path: Path, edge_map: bool = False) -> Any:
    """The image, or with `edge_map` its edge pixels."""
    if not edge_map:
        return ov.io.read_image(path, full_depth=True)
    gray = ov.io.read_image(path, gray=True)
    light = gray > (int(gray.min()) + int(gray.max())) / 2
    return light if light.mean() <= 0.5 else ~light


def table_of(found: Sequence[Any], columns: Mapping[str, Callable[[Any], float]], *measures: str) -> Table:
    """The `columns` of each detection's model, the named `measures` of the detection, its score and its support."""
    table = {name: [column(one.model) for one in found] for name, column in columns.items()}
    table |= {name: [getattr(one, name) for one in found] for name in (*measures, "score")}
    numbers = {name: np.array(values, float) for name, values in table.items()}
    return Table({**numbers, "support": np.array([len(one.support) for one in found], np.int32)})


def parameters(*names: str) -> dict[str, Callable[[Any], float]]:
    """Columns for a model's parameters, in their order."""
    return {name: functools.partial(_parameter, index) for index, name in enumerate(names)}


def _parameter(index: int, model: Any) -> float:
    return model.parameters[index]


def report(
    found: Sequence[Any],
    noun: str,
    table: Table,
    image: Any,
    rows: Path | None,
    json: bool,
    plot: Path | None,
    **drawing: Any,
) -> None:
    """Draw, write and print the detections, and end with "nothing found" if there are none."""
    output.check_rows(rows, json)
    if plot:
        with ov.plot.figure(plot, size=(10, min(max(10 * image.shape[0] / image.shape[1], 2), 14))) as figure:
            ov.plot.detections(image, found, ax=figure.add_subplot(), **drawing)
    if rows:
        ov.io.write_table(rows, table)
    if json:
        output.print_json(found)
    elif found:
        if not rows:
            columns = (column.round(1 if name == "score" else 3).tolist() for name, column in table.columns.items())
            output.print_table(table.names, zip(*columns, strict=True))
        output.note(f"Found {len(found):,}.")
    else:
        output.note(f"No {noun}: nothing in the image has more support than chance explains.")
    output.finish(found)
