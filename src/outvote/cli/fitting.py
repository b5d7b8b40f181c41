"""What the commands that fit models to a file of rows share: their options, reading that file, and writing it."""

import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click

import outvote as ov
from outvote.cli import options, output
from outvote.cli.given import CAMERA_FORMS, model_names
from outvote.io.files import STANDARD_STREAM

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

MOST_ROWS_NAMED = 10


class Rows(NamedTuple):
    """A file, and the arguments of `fit` in it."""

    table: "ov.io.Table"
    data: list[Any]
    quality: Any
    columns: list[str]

    @property
    def names(self) -> list[str] | None:
        """For the axes of a plot."""
        return self.columns if self.table.named else None

    def write(self, path: Path, fit: "ov.Fit[Any]") -> None:
        ov.io.write_table(path, self.table, residual=fit.residuals, label=fit.inliers.astype(int) - 1)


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
        output.note(f"{table.source}: using {' and '.join(roles)}.")
    gaps = np.flatnonzero(~np.logical_and.reduce([np.isfinite(column) for array in data for column in array.T]))
    if len(gaps):
        rows = ", ".join(map(str, gaps[:MOST_ROWS_NAMED] + 1)) + (", ..." if len(gaps) > MOST_ROWS_NAMED else "")
        count = "1 row lacks a number, and counts as an outlier: row"
        count = count if len(gaps) == 1 else f"{len(gaps):,} rows lack a number, and count as outliers: rows"
        output.note(f"{table.source}: {count} {rows}.")
    return Rows(table, data, qualities, used)


def check_rows(rows: Path | None, json: bool) -> None:
    """Refuse a name for `-o` that would fail after the work."""
    from outvote.io.tables import output_format

    if rows and output_format(rows) and json and str(rows) == STANDARD_STREAM:
        raise ValueError("--json and -o - would both write to standard output.")


def beside(rows: Path | None) -> AbstractContextManager[Any]:
    """Where the rows go to standard output, what is printed in this block goes to standard error."""
    return redirect_stdout(sys.stderr) if str(rows) == STANDARD_STREAM else nullcontext()
