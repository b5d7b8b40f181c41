"""A table gets new values in some columns, as when its points are moved."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from outvote.io.formats import attributes, pcd, ply
from outvote.io.formats.dialect import Dialect
from outvote.io.table import Table


def with_values(table: Table, values: Mapping[str, np.ndarray]) -> Table:
    """Return the table with these columns replaced, at full precision.

    A PLY file keeps its faces. Other formats are written anew, since their headers describe the old values.
    """
    origin, columns, kept = table.origin, table.columns | dict(values), None
    if isinstance(origin, pcd.Header):
        return replace(table, columns=attributes.unpacked(columns), names=[], origin=None)
    if isinstance(origin, ply.Surroundings):
        kept = replace(origin, declared={name: kind for name, kind in origin.declared.items() if name not in values})
    cells = table.cells and partial(_cells, table, values)
    dialect = replace(origin, plain=False) if isinstance(origin, Dialect) else None
    return replace(table, columns=columns, cells=cells, origin=kept or dialect)


def _cells(table: Table, values: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {**(table.cells() if table.cells else {}), **values}
