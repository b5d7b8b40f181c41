"""A wheel holds an archive for each target, with the library's kernels and formulas under their names.

An archive is a pickled index, and then the pickled entries. A source checkout has none.
"""

import functools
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
    path, start, index = _archive()
    if name not in index:
        return None
    with open(path, "rb") as file:
        file.seek(start + index[name])
        return pickle.load(file)


def write(folder: str, target: Target, entries: Mapping[str, Any]) -> None:
    """Write the archive of a target."""
    index, content = {}, bytearray()
    for name in sorted(entries):
        index[name] = len(content)
        content += pickle.dumps(entries[name], protocol=5)
    with open(os.path.join(folder, file_name(target)), "wb") as file:
        file.write(pickle.dumps(index, protocol=5) + content)


@functools.cache
def _archive() -> tuple[str, int, dict[str, int]]:
    path = os.path.join(FOLDER, file_name(host()))
    if not os.path.exists(path):
        return path, 0, {}
    with open(path, "rb") as file:
        index = pickle.load(file)
        return path, file.tell(), index
