"""A wheel holds an archive for each target, with the library's kernels and formulas under their names.

An archive is a pickled index, and then the pickled entries. A source checkout has none.
"""

import functools
import mmap
import os
import pickle
from collections.abc import Mapping
from typing import Any

from outvote._jit.targets import Target, host

FOLDER = os.path.join(os.path.dirname(__file__), "machine_code")


def file_name(target: Target) -> str:
    return f"{target.architecture}-{target.name}.bin"


def load(name: str) -> Any:
    """Return the entry of this name for this processor, or None."""
    index, content = _archive()
    return pickle.loads(content[index[name] :]) if name in index else None


def write(folder: str, target: Target, entries: Mapping[str, Any]) -> None:
    """Write the archive of a target."""
    index, content = {}, bytearray()
    for name in sorted(entries):
        index[name] = len(content)
        content += pickle.dumps(entries[name], protocol=5)
    with open(os.path.join(folder, file_name(target)), "wb") as file:
        file.write(pickle.dumps(index, protocol=5) + content)


@functools.cache
def _archive() -> tuple[dict[str, int], memoryview]:
    """The file stays mapped, so an upgrade cannot change it under a running process."""
    path = os.path.join(FOLDER, file_name(host()))
    if not os.path.exists(path):
        return {}, memoryview(b"")
    with open(path, "rb") as file:
        index = pickle.load(file)
        return index, memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :]
