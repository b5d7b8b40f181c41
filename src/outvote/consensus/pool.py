"""Lending workspaces, so that a fit allocates next to nothing and threads never share one."""

import numpy as np

from outvote.consensus.callbacks import raise_pending
from outvote.consensus.workspace import JOB, LINE, Workspace


class Bench:
    """The four workspaces of one fit, with one `handle` for all. Only the pages that it touches take up memory."""

    def __init__(self) -> None:
        memory = np.zeros(4 * JOB.itemsize + LINE, np.uint8)
        self.handle = memory[-memory.ctypes.data % LINE :][: 4 * JOB.itemsize].view(JOB)
        self.space, self.part, self.near, self.spare = map(Workspace, np.split(self.handle, 4))


idle: list[Bench] = []


def take_bench() -> Bench:
    """One with arbitrary content, to be appended to `idle` again."""
    try:
        return idle.pop()
    except IndexError:
        return Bench()


class Workspaces:
    """A context in which to borrow workspaces."""

    def __enter__(self) -> "Workspaces":
        self.benches: list[Bench] = []
        return self

    def borrow_bench(self) -> Bench:
        self.benches.append(bench := take_bench())
        return bench

    def borrow(self) -> Workspace:
        return self.borrow_bench().space

    def __exit__(self, *_: object) -> None:
        idle.extend(reversed(self.benches))
        raise_pending()
