"""What the commands that fit models to a file of rows share: their options, reading that file, and writing it."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click

import outvote as ov
from outvote.cli import options, output
from outvote.cli.given import CAMERA_FORMS, model_names
from outvote.io.files import MOST_LISTED, STANDARD_STREAM, listed

FILE_HELP = "FILE is a table, workbook, array or point cloud; - reads standard input."
EPILOG = f"{FILE_HELP}\n\nThe models are {', '.join(model_names())}."
ROWS_HELP = "Write the rows with residual and label added, in any format that is read."

given = click.option(
    "--given",
    multiple=True,
    metavar="NAME=VALUE",
    help=f"What is known, such as degree=3, normal=0,0,1 or camera=K.txt. A camera is {CAMERA_FORMS}.",
)
columns = click.option("--columns", help="The columns to use, by name or position: east,north or 2-5.")
quality = click.option(
    "--quality", metavar="COLUMN", help="Higher means more likely right; by default the column quality."
)
rows = options.target("--output", "-o", "rows", help=ROWS_HELP)

# These go to the library as they are.
search = options.bundle(
    click.option("--threshold", type=float, help="The largest residual of an inlier; estimated by default."),
    click.option("--sigma", type=float, help="The noise of one coordinate; estimated by default."),
    click.option("--time-limit", type=float, help="Seconds after which sampling ends."),
    options.seed,
)
stopping = options.bundle(
    click.option("--confidence", default=0.99, help="Stop once a better model would be found this surely."),
    click.option("--max-iterations", type=int, help="The most samples to draw."),
)
textbook = options.bundle(
    click.option("--sampler", default="auto", help="uniform, prosac, guided or napsac."),
    click.option("--polish", is_flag=True, help="Refine the result of a named method, as the default does its own."),
)


class Rows(NamedTuple):
    """This holds a file, and the arguments of `fit` in it."""

    table: "ov.io.Table"
    data: list[Any]
    quality: Any
    columns: list[str]
    remarks: list[str]

    @property
    def names(self) -> list[str] | None:
        """Give the columns' names, if they can label the axes of a plot."""
        return self.columns if self.table.named else None

    def write(self, path: Path, fit: "ov.Fit[Any]") -> None:
        ov.io.write_table(path, self.table, residual=fit.residuals, label=fit.inliers.astype(int) - 1)


def take_rows(table: "ov.io.Table", family: Any, columns: str | None, quality: str | None = None) -> Rows:
    """Choose what a family takes, and print the remarks on it."""
    rows = rows_in(table, family, columns, quality)
    for remark in rows.remarks:
        output.note(remark)
    return rows


def rows_in(table: "ov.io.Table", family: Any, columns: str | None, quality: str | None) -> Rows:
    """Choose what a family takes. The remarks name its columns, unless those are plain, and the rows with gaps."""
    import numpy as np

    from outvote.io.columns import choose, find

    chosen = choose(table, family := getattr(family, "family", family), columns)
    data, quality = [table.numbers(names, copy=False) for names in chosen], quality or find(table, "quality")
    used, remarks = [name for names in chosen for name in names], list(table.remarks)
    if not columns:
        remarks += _remarks_on_columns(table, dict(zip(family.inputs, chosen, strict=True)))
    remarks += [f"the dates in {name} count as days since 1970-01-01" for name in used if name not in table.columns]
    if not all(np.isfinite(array).all() for array in data):
        gaps = np.flatnonzero(~np.logical_and.reduce([np.isfinite(column) for array in data for column in array.T]))
        count = "1 row lacks a number, and counts as an outlier: row"
        count = count if len(gaps) == 1 else f"{len(gaps):,} rows lack a number, and count as outliers: rows"
        remarks.append(f"{count} {listed([str(row + 1) for row in gaps[: MOST_LISTED + 1]])}")
    return Rows(
        table, data, table[quality] if quality else None, used, [f"{table.source}: {remark}." for remark in remarks]
    )


def _remarks_on_columns(table: "ov.io.Table", roles: dict[str, list[str]]) -> Iterator[str]:
    from outvote.io.columns import may_number_points, measurements
    from outvote.io.names import COORDINATE, key

    used = [name for names in roles.values() for name in names]
    by_name = all(COORDINATE.fullmatch(key(name)) or name.partition(".")[0] in table.groups for name in used)
    if (table.named and not by_name) or set(used) != set(measurements(table) if table.named else table.names):
        yield "using " + " and ".join(f"{listed(names)} as {role}" for role, names in roles.items())
    if not by_name and len(next(iter(roles.values()))) > 2 and may_number_points(table, used):
        yield f"{used[0]} looks like point numbers, and is used as a measurement; see --columns"


def beside(rows: Path | None) -> AbstractContextManager[Any]:
    """Send what the block prints to standard error, if the rows go to standard output."""
    return redirect_stdout(sys.stderr) if str(rows) == STANDARD_STREAM else nullcontext()
