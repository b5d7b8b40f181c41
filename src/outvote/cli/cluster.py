"""Running a command's work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from outvote.io.extras import require

SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
WorkersOption = Annotated[int | None, typer.Option("--workers", min=1, help="Threads; by default one for each core.")]

PATIENCE = 10  # seconds to wait for the scheduler


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """An executor on the cluster at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        client = require("distributed", "cluster").Client(address, timeout=PATIENCE, set_as_default=False)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}.") from None
    with client:
        yield client.get_executor(pure=False)  # so that Dask need not hash the data


def size(executor: Any, workers: int | None = None) -> int | None:
    """The `workers` to pass along with what `connect` gave: the user's number, or else the cluster's threads."""
    return workers or executor and sum(executor._client.nthreads().values()) or None
