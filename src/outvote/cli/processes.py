"""Running a command's work in forked processes. Small files cost mostly Python, which threads run in turns."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any


@contextmanager
def forked(workers: int) -> Iterator[dict[str, Any]]:
    """Give the arguments `executor` and `workers` for copies of this process, or for threads where there are none."""
    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent)
    except (OSError, NotImplementedError):  # some containers have no shared memory for its locks
        yield {"executor": None, "workers": workers}
        return
    try:
        pool.submit(int).result()  # fork now, before a progress bar starts its thread
        yield {"executor": pool, "workers": workers}
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C and other signals to the parent, and end when it does."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # by which the pool ends the others if one dies
    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()
