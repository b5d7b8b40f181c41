"""`outvote register`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import fitting, options, output
from outvote.cli.depth import depth_table

NORMALS = "nx", "ny", "nz"


@click.command(epilog=fitting.FILE_HELP.replace("FILE", "Each file"))
@options.source("source")
@options.source("target")
@click.option(
    "--model",
    type=click.Choice(["rigid", "similarity", "affine"]),
    default="rigid",
    help="The kind of map. Scans are always rigid.",
)
@click.option("--camera", help="Both files are depth images from this camera: f,cx,cy or fx,fy,cx,cy or a file.")
@options.target("--output", "-o", "moved", help="Write SOURCE, moved onto TARGET, in any format that is read.")
@options.bundle(fitting.columns, options.seed, options.json, options.plot)
def command(
    source: Path,
    target: Path,
    model: str,
    camera: str | None,
    moved: Path | None,
    columns: str | None,
    seed: int,
    json: bool,
    plot: Path | None,
) -> None:
    """Bring two scans together from any starting pose, or two sets of points such as stars or holes.

    Example: outvote register a.ply b.ply -o moved.ply --plot both.png
    """
    output.check_rows(moved, json)
    first, second = (_read_points(path, columns, camera) for path in (source, target))
    result = ov.register(first.data[0], second.data[0], getattr(ov, model.title()), seed=seed)
    if plot:
        with ov.plot.figure(plot, size=(12, 6)) as figure:
            ov.plot.registration(result, first.data[0], second.data[0], figure=figure)
    if moved and result.model is not None:
        table = replace(_moved_table(first, result.model), projection=second.table.projection)
        ov.io.write_table(moved, table, residual=result.residuals)
    with fitting.beside(moved):
        (output.print_json if json else output.print_fit)(result)
    output.finish(result)


def _read_points(path: Path, columns: str | None, camera: str | None) -> fitting.Rows:
    """Read points in space if the file has a third coordinate, and else in the plane."""
    from outvote.io.columns import find, measurements, resolve

    table = depth_table(path, camera) if camera else ov.io.read_table(path)
    if columns:
        is_flat = len(resolve(table, columns)) == 2
    elif find(table, "x") and find(table, "y"):
        is_flat = not find(table, "z")
    else:
        is_flat = len(measurements(table)) == 2
    return fitting.take_rows(table, ov.Circle if is_flat else ov.Plane, columns)


def _moved_table(rows: fitting.Rows, model: Any) -> "ov.io.Table":
    """Move the coordinates, and turn the normals with them."""
    import numpy as np

    from outvote.io.columns import find
    from outvote.io.editing import with_values

    table, normals = rows.table, [name for axis in NORMALS if (name := find(rows.table, axis))]
    changed = dict(zip(rows.columns, model(rows.data[0]).T, strict=True))
    if len(normals) == len(rows.columns):
        before = table.numbers(normals)
        after = before @ np.linalg.inv(model.parts()[0])
        after *= np.linalg.norm(before, axis=1, keepdims=True) / (np.linalg.norm(after, axis=1, keepdims=True) + 1e-300)
        changed |= dict(zip(normals, after.T, strict=True))
    return with_values(table, changed)
