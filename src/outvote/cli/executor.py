"""An executor for a Dask cluster, whose errors name the cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

# Seconds in which the scheduler must answer. A busy one takes a second or two.
PATIENCE = 10
# Seconds between questions to the scheduler, while a result is awaited.
HEARTBEAT = 1


class Cluster(Executor):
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
    cluster: Cluster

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
