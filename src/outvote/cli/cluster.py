"""Running a command's work on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import click

from outvote.cli import output
from outvote.cli.options import bundle
from outvote.io.extras import require

options = bundle(
    click.option("--workers", type=click.IntRange(min=1), help="Threads or processes; by default one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
)

# Seconds in which the scheduler must answer. A busy one takes a second or two.
PATIENCE = 10
# Seconds between questions to the scheduler, while a result is awaited.
HEARTBEAT = 1


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator[dict[str, Any]]:
    """Give the arguments `executor` and `workers` for the cluster at `address`, or for threads without one."""
    if address is None:
        yield {"executor": None, "workers": workers}
        return
    try:
        client = require("distributed", "cluster").Client(address, timeout=PATIENCE, set_as_default=False)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}.") from None
    try:
        if not (threads := sum(client.nthreads().values())):
            output.note(f"Waiting for a worker to join the cluster at {address}.")
        yield {"executor": _Cluster(client, address), "workers": workers or threads or None}
    finally:
        with suppress(OSError):
            client.close(timeout=PATIENCE / 5)


class _Cluster(Executor):
    """Dask's own executor waits for ever once its scheduler is lost. This one raises."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address, self.is_lost = client, address, False
        self.executor = client.get_executor(pure=False)  # so that Dask need not hash the data

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        with self.explaining():
            return _Watched(self.executor.submit(function, *arguments, **keywords), self)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn whatever Dask raises into an error that names the cluster."""
        try:
            if self.is_lost or self.client.status != "running":
                raise ConnectionError
            yield
        except Exception as error:
            self.is_lost |= isinstance(error, OSError) or self.client.status != "running"
            cause = "its scheduler no longer answers" if self.is_lost else str(error) or type(error).__name__
            raise OSError(f"The Dask cluster at {self.address} failed: {cause}.") from None


class _Watched(NamedTuple):
    future: Future[Any]
    cluster: _Cluster

    def cancel(self) -> bool:
        return self.future.cancel()

    def result(self) -> Any:
        while not wait([self.future], HEARTBEAT).done and not self.future.cancelled():
            with self.cluster.explaining():
                self.cluster.client.sync(self.cluster.client.scheduler.ncores, callback_timeout=PATIENCE)
        if not self.future.cancelled() and self.future.exception() is None:
            return self.future.result()
        with self.cluster.explaining():
            return self.future.result()
