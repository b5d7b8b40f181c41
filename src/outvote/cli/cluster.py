"""Running a command's work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from outvote.cli import output
from outvote.cli.options import bundle
from outvote.io.extras import require

options = bundle(
    click.option("--workers", type=click.IntRange(min=1), help="Threads or processes; by default one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
)


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator[dict[str, Any]]:
    """Give the arguments `executor` and `workers` for the cluster at `address`, or for threads without one."""
    if address is None:
        yield {"executor": None, "workers": workers}
        return
    from outvote.cli.executor import PATIENCE, Cluster

    try:
        client = require("distributed", "cluster").Client(address, timeout=PATIENCE, set_as_default=False)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}.") from None
    try:
        if not (threads := sum(client.nthreads().values())):
            output.note(f"Waiting for a worker to join the cluster at {address}.")
        yield {"executor": Cluster(client, address), "workers": workers or threads or None}
    finally:
        with suppress(OSError):
            client.close(timeout=PATIENCE / 5)
