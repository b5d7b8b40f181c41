"""Any file of rows, as a `Table`."""

import numpy as np

from outvote.io.files import PathLike, reading
from outvote.io.table import Table


def read_table(path: PathLike) -> Table:
    """Read a table of numbers or a .npy file."""
    with reading(path) as stream:
        if str(path).lower().endswith(".npy"):
            values = np.load(stream)
        else:
            values = np.loadtxt(stream.read().decode().replace(",", " ").splitlines(), ndmin=2)
        return Table([str(index + 1) for index in range(values.shape[1])], values)
