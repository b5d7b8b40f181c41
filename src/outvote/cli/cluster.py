"""Running a command's work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from outvote.cli.options import bundle
from outvote.io.extras import require

options = bundle(
    click.option("--workers", type=click.IntRange(min=1), help="Threads; by default one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
)

PATIENCE = 10  # seconds to wait for the scheduler


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator[dict[str, Any]]:
    """The arguments `executor` and `workers` for the cluster at `address`, or for threads without one."""
    if address is None:
        yield {"executor": None, "workers": workers}
        return
    try:
        client = require("distributed", "cluster").Client(address, timeout=PATIENCE, set_as_default=False)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}.") from None
    with client:
        executor = client.get_executor(pure=False)  # so that Dask need not hash the data
        yield {"executor": executor, "workers": workers or sum(client.nthreads().values()) or None}
