"""Which columns of a table a model takes: those asked for, else those with the usual names, else all in order."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np

from outvote.io.files import listed
from outvote.io.names import ATTRIBUTE, NOT_DATA, SYNONYMS, key

EMPTY = "it is empty"  # the one fault for which a column is passed over
# Rows. Fewer whole numbers rise by chance too often to be taken for point numbers, unless they count from 0 or 1.
FEWEST_NUMBERED = 5


class Table(Protocol):
    """These are the fields of `outvote.io.Table` that the choice depends on."""

    columns: dict[str, np.ndarray]
    names: list[str]
    named: bool
    faults: dict[str, str]
    groups: dict[str, list[str]]
    source: str
    is_cloud: bool

    @property
    def dates(self) -> dict[str, list[str]]: ...


def find(table: Table, name: str) -> str | None:
    """Find the column or array that `name` means, if there is one."""
    names = list(dict.fromkeys([*table.names, *table.groups]))
    if name in names and f"{name}#2" not in names:
        return name
    for wanted in (key(name), *SYNONYMS.get(key(name), ())):
        found = [other for other in names if key(other) == wanted]
        if len(found) > 1:
            raise ValueError(f"{table.source} has several columns named {name}. Choose by position, with --columns.")
        if found:
            return found[0]
    return None


def resolve(table: Table, columns: str | Sequence[str | int]) -> list[str]:
    """Give the table's own names for names, positions from 1, and ranges of positions such as "2-5"."""
    names = []
    for item in map(str, columns.split(",") if isinstance(columns, str) else columns):
        if item in table.names:
            names.append(item)
            continue
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item.strip())
        if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(table.names):
            names += table.names[int(span[1]) - 1 : int(span[2] or span[1])]
        elif name := find(table, item.strip()):
            names += table.groups.get(name, [name])
        else:
            raise ValueError(f"{table.source} has no column {item.strip()}. It has {listed(table.names)}.")
    return names


def choose(table: Table, family: Any, columns: str | Sequence[str | int] | None = None) -> list[list[str]]:
    """Name the columns of each array in `family.inputs`."""
    names = resolve(table, columns) if columns else _by_name(table, family) or _in_order(table, family)
    widths = _widths(family, len(names))
    if widths is None:
        takes = " and ".join(f"{width} for {name}" for name, width in family.inputs.items())
        has = f"{len(names)} are chosen" if columns else f"{table.source} offers {len(names)}"
        raise ValueError(
            f"A {family.name} takes {sum(family.inputs.values())} columns ({takes}), but {has}"
            f"{f': {listed(names)}' if names else ''}. Choose them with --columns."
        )
    return [names[start:end] for start, end in pairwise(accumulate(widths, initial=0))]


def _widths(family: Any, total: int) -> tuple[int, ...] | None:
    """Share `total` columns among the inputs in a way that the family accepts: as usual, evenly, or first the rest."""
    usual = tuple(family.inputs.values())
    for widths in (usual, (total // len(usual),) * len(usual), (total - sum(usual[1:]), *usual[1:])):
        if sum(widths) == total and min(widths) > 0 and _accepts(family, widths):
            return widths
    return None


def _accepts(family: Any, widths: tuple[int, ...]) -> bool:
    try:
        return tuple(family.for_widths(widths).inputs.values()) == widths
    except ValueError:
        return False


def _is_regression(family: Any) -> bool:
    """Tell whether the inputs are predictors and a response."""
    return list(family.inputs.values())[1:] == [1]


def _usual_names(table: Table, family: Any) -> Iterator[list[str]]:
    """Yield sets of names, the most telling first."""
    widths = tuple(family.inputs.values())
    if "normals" in family.inputs:
        yield ["x", "y", "z", "nx", "ny", "nz"]
    elif widths == (2, 3):
        yield ["u", "v", "x", "y", "z"]
        yield ["x", "y", "X", "Y", "Z"]
    elif _is_regression(family):
        if (response := find(table, "y")) and not find(table, "z"):
            predictors = [name for name in measurements(table) if name != response]
            yield [*(predictors or [name for name in [find(table, "x")] if name] or list(table.dates)[:1]), "y"]
        yield ["x", "y", "z"]
        yield ["x", "y"]
    elif len(widths) > 1 or widths == (4,):  # views, or the ends of segments
        for first in (0, 1):
            for axes in ("xyz", "xy", "uv"):
                yield [f"{axis}{view + first}" for view in range(max(len(widths), 2)) for axis in axes]
    else:
        yield ["x", "y", "z"]
        yield ["x", "y"]


def _by_name(table: Table, family: Any) -> list[str] | None:
    arrays = [name for name in family.inputs if name in table.groups]
    if len(arrays) == len(family.inputs) and _widths(family, len(names := resolve(table, arrays))):
        return names
    if not table.named:
        return None
    nearly = None
    for wanted in _usual_names(table, family):
        if _widths(family, len(wanted)) is None:
            continue
        found = {name: find(table, name) for name in wanted}
        names = list(dict.fromkeys(column for column in found.values() if column in table.names))
        if len(names) == len(wanted):
            return names
        if 2 * len(names) > len(wanted) == sum(family.inputs.values()):
            nearly = [name for name in wanted if not found[name]] or nearly
    if nearly:
        raise ValueError(
            f"{table.source} has no column {' or '.join(nearly)}, which a {family.name} needs. "
            f"It has {listed(table.names)}; choose among them with --columns."
        )
    return None


def numeric(table: Table) -> list[str]:
    """Name the columns meant for numbers, with those whose faults must be reported."""
    return [name for name in table.names if name in table.columns or table.faults.get(name, EMPTY) != EMPTY]


def measurements(table: Table) -> list[str]:
    """Name the columns of numbers, without those that their name shows to be something else."""
    # pandas and R write the row numbers under an empty name.
    numbering = table.named and len(table.names) > 2 and _counts(table, "column1")
    return [name for name in numeric(table) if key(name) not in NOT_DATA and not (numbering and name == "column1")]


def _in_order(table: Table, family: Any) -> list[str]:
    names, usual = measurements(table), sum(family.inputs.values())
    if _is_regression(family):
        names = [*list(table.dates)[:1], *names] if len(names) == 1 else names
    elif table.is_cloud or (table.named and any(ATTRIBUTE.fullmatch(key(name)) for name in names[:usual])):
        raise ValueError(
            f"{table.source} is a cloud of single points ({listed(names)}), and a {family.name} takes "
            f"{' and '.join(family.inputs)} side by side in each row of one file. If they are there, use --columns."
        )
    fits_as_it_is = _widths(family, len(names))
    if len(names) <= usual or (table.named and fits_as_it_is):
        return names
    if _counts(table, names[0]):
        return names[1:]
    if may_number_points(table, names):
        if fits_as_it_is:
            first, second = table.names.index(names[0]) + 1, table.names.index(names[1]) + 1
            last, numbers = table.names.index(names[-1]) + 1, table.columns[names[0]]
            raise ValueError(
                f"Column {first} of {table.source} ({numbers[0]:.0f}, {numbers[1]:.0f}...) may number the points or "
                f"be a measurement. Choose --columns {second}-{last} or --columns {first}-{last}."
            )
        return names[1:]
    return names


def _counts(table: Table, name: str) -> bool:
    """Tell whether a column counts the rows from 0 or 1."""
    column = table.columns.get(name, np.empty(0))
    return len(column) > 2 and column[0] in (0, 1) and bool(np.all(column[1:] == column[:-1] + 1))


def may_number_points(table: Table, names: list[str]) -> bool:
    """Tell whether the first of these columns rises by 1, or is whole and without repeats where the next is not."""
    first, second = (table.columns.get(name, np.empty(0)) for name in names[:2])
    if len(first) < FEWEST_NUMBERED or first[0] < 0 or not _is_whole(first[:FEWEST_NUMBERED]):
        return _counts(table, names[0])
    steps = np.diff(first.astype(float))
    # A surveyor skips numbers, and starts anew for each kind of point.
    is_serial = (steps > 0).all() or (2 * np.sum(steps == 1) > len(steps) and len(np.unique(first)) == len(first))
    return bool((steps == 1).all() or (is_serial and _is_whole(first) and not _is_whole(second)))


def _is_whole(column: np.ndarray) -> bool:
    return bool(np.isfinite(column).all() and (np.rint(column) == column).all())
