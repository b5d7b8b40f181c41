"""What the commands that fit models to a file of rows share: their options, and reading that file."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import outvote as ov
from outvote.cli.given import CAMERA_FORMS, model_names
from outvote.cli.given import family_named as family_named
from outvote.cli.output import note

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=f"One of {', '.join(model_names())}.")]
FILE_HELP = "A table, workbook, array or point cloud; - reads standard input."
FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP)]
GivenOption = Annotated[
    list[str] | None,
    typer.Option(
        "--given",
        metavar="NAME=VALUE",
        help=f"What is known, such as degree=3, normal=0,0,1 or camera=K.txt. A camera is {CAMERA_FORMS}.",
    ),
]
ColumnsOption = Annotated[
    str | None, typer.Option("--columns", help="The columns to use, by name or position: east,north or 2-5.")
]
QualityOption = Annotated[
    str | None,
    typer.Option("--quality", metavar="COLUMN", help="Higher means more likely right; by default the column quality."),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the rows with residual and label added, in any format that is read."),
]
ThresholdOption = Annotated[float | None, typer.Option(help="The largest residual of an inlier; estimated by default.")]
SigmaOption = Annotated[float | None, typer.Option(help="The noise of one coordinate; estimated by default.")]
ConfidenceOption = Annotated[float, typer.Option(help="Stop once a better model would be found this surely.")]
IterationsOption = Annotated[int | None, typer.Option(help="The most samples to draw.")]
TimeLimitOption = Annotated[float | None, typer.Option(help="Seconds after which sampling ends.")]
MethodOption = Annotated[str, typer.Option(help="A classical method by name, such as ransac, lmeds or magsac++.")]
SamplerOption = Annotated[str, typer.Option(help="uniform, prosac, guided or napsac.")]
SeedOption = Annotated[int, typer.Option(help="The same data and seed give the same result.")]

MOST_ROWS_NAMED = 10


class Rows(NamedTuple):
    """A file, and the arguments of `fit` in it."""

    table: "ov.io.Table"
    data: list[Any]
    quality: Any
    columns: list[str]


def read_rows(path: Path, family: Any, columns: str | None = None, quality: str | None = None) -> Rows:
    """Read a file for a family. Say which columns were taken unless that is plain, and which rows have gaps."""
    import numpy as np

    from outvote.io.columns import COORDINATE, choose, key, listed, measurements

    table = ov.io.read_table(path)
    data, qualities = table.inputs(family, columns, quality)
    chosen = choose(table, family := getattr(family, "family", family), columns)
    used = [name for names in chosen for name in names]
    by_order = table.named and not all(
        COORDINATE.fullmatch(key(name)) or name.partition(".")[0] in table.groups for name in used
    )
    if not columns and (by_order or set(used) != set(measurements(table) if table.named else table.names)):
        roles = (f"{listed(names)} as {role}" for role, names in zip(family.inputs, chosen, strict=True))
        note(f"{table.source}: using {' and '.join(roles)}.")
    gaps = np.flatnonzero(~np.logical_and.reduce([np.isfinite(column) for array in data for column in array.T]))
    if len(gaps):
        rows = ", ".join(map(str, gaps[:MOST_ROWS_NAMED] + 1)) + (", ..." if len(gaps) > MOST_ROWS_NAMED else "")
        count = "1 row lacks a number, and counts as an outlier: row"
        count = count if len(gaps) == 1 else f"{len(gaps):,} rows lack a number, and count as outliers: rows"
        note(f"{table.source}: {count} {rows}.")
    return Rows(table, data, qualities, used)
