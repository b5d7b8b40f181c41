"""Which columns of a table a model takes: those asked for, else those with the usual names, else all in order."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from outvote.io.files import listed

if TYPE_CHECKING:
    from outvote.io.table import Table

SYNONYMS = {
    "x": ("easting", "east"),
    "y": ("northing", "north"),
    "z": ("elevation", "height", "altitude"),
    "nx": ("normalx",),
    "ny": ("normaly",),
    "nz": ("normalz",),
}
# Columns that are about a row, and no measurement of it. The last two are those that we add.
NOT_DATA = {"id", "index", "no", "nr", "row", "rownames", "name", "point", "pointid", "unnamed0", "code"}
NOT_DATA |= {"quality", "score", "confidence", "weight", "residual", "label"}
COORDINATE = re.compile(r"[xyzuv]\d?|easting|northing|quality")
UNIT = r"\(.*\)|\[.*\]"
EMPTY = "it is empty"  # the one fault for which a column is passed over
LONGEST_IDENTIFIER = 32  # as in LAS


@lru_cache(4096)
def key(name: str) -> str:
    """A name without its case, punctuation and unit: "X_1 (px)" is "x1"."""
    return re.sub(rf"{UNIT}|#\d+$|[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def identifiers(names: Iterable[str]) -> list[str]:
    """Distinct names that MATLAB and the cloud formats allow: "Normal x (m)" is "Normal_x"."""
    result: list[str] = []
    for name in names:
        plain = re.sub(r"\W+", "_", re.sub(UNIT, "", name).strip(), flags=re.ASCII)[:LONGEST_IDENTIFIER]
        plain = plain if plain[:1].isalpha() else f"c{plain}"
        result.append(f"{plain}_{len(result)}" if plain in result else plain)
    return result


def find(table: Table, name: str) -> str | None:
    """The column or array that `name` means, if there is one."""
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
    """The table's own names for names, positions from 1, and ranges of positions such as "2-5"."""
    names = []
    for item in map(str, columns.split(",") if isinstance(columns, str) else columns):
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item.strip())
        if item in table.names:
            names.append(item)
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(table.names):
            names += table.names[int(span[1]) - 1 : int(span[2] or span[1])]
        elif name := find(table, item.strip()):
            names += table.groups.get(name, [name])
        else:
            raise ValueError(f"{table.source} has no column {item.strip()}. It has {listed(table.names)}.")
    return names


def choose(table: Table, family: Any, columns: str | Sequence[str | int] | None = None) -> list[list[str]]:
    """The names of the columns of each array in `family.inputs`."""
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
    """A way to share `total` columns among the inputs that the family accepts: as usual, evenly, or first the rest."""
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


def _usual_names(table: Table, family: Any) -> Iterator[list[str]]:
    """Sets of names, the most telling first."""
    widths = tuple(family.inputs.values())
    if "normals" in family.inputs:
        yield ["x", "y", "z", "nx", "ny", "nz"]
    elif widths == (2, 3):
        yield ["u", "v", "x", "y", "z"]
        yield ["x", "y", "X", "Y", "Z"]
    elif len(widths) == 2 and widths[1] == 1:  # predictors and a response
        if (response := find(table, "y")) and not find(table, "z"):
            yield [*(name for name in measurements(table) if name != response), "y"]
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
    """The columns meant for numbers, with those whose faults must be reported."""
    return [name for name in table.names if name in table.columns or table.faults.get(name, EMPTY) != EMPTY]


def measurements(table: Table) -> list[str]:
    """The columns of numbers, without those that their name shows to be something else."""
    # pandas and R write the row numbers under an empty name.
    numbering = table.named and "column1" in table.columns and len(table.names) > 2 and _counts(table, "column1")
    return [name for name in numeric(table) if key(name) not in NOT_DATA and not (numbering and name == "column1")]


def _in_order(table: Table, family: Any) -> list[str]:
    names = measurements(table)
    spare = len(names) > sum(family.inputs.values()) and not (table.named and _widths(family, len(names)))
    return names[1:] if spare and _counts(table, names[0]) else names


def _counts(table: Table, name: str) -> bool:
    """Whether a column merely numbers the rows."""
    column = table.columns.get(name, np.empty(0))
    return len(column) > 2 and column[0] in (0, 1) and bool(np.all(np.diff(column) == 1))
