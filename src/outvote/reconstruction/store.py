"""Finished stages, kept on disk so that a run can resume."""

import hashlib
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from outvote.io.files import PathLike, atomic_write

# Raise it when a stage's arrays or their meaning change: stages of another version are computed again.
VERSION = 3
SCRATCH = "outvote-scratch-"

Arrays = dict[str, np.ndarray]


def digest(*parts: Any) -> str:
    """A short name for the content of arrays, bytes and values that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            part = part.tobytes()
        state.update(part if isinstance(part, bytes) else json.dumps(part).encode())
    return state.hexdigest()[:32]


class Store:
    """Named arrays in files `STAGE-KEY.npz`, where the key is a digest of all that the stage depends on.

    A changed input gives another key, so nothing stale is ever read. With no folder, nothing is kept.
    """

    def __init__(self, folder: PathLike | None) -> None:
        self.folder = None if folder is None else Path(folder)
        self.used: set[str] = set()

    def load(self, stage: str, key: str) -> Arrays | None:
        """What was saved, unless it is missing, damaged or of another version."""
        if self.folder is None:
            return None
        try:
            with open(self._path(self.folder, stage, key), "rb") as stream:
                arrays = dict(np.load(stream, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        return arrays if arrays.pop("version", None) == VERSION else None

    def save(self, stage: str, key: str, arrays: Arrays) -> None:
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._path(self.folder, stage, key)) as stream:
                np.savez(stream, version=VERSION, **arrays)  # type: ignore[arg-type]

    def remember(self, stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The stage's arrays, computed only if they are not stored."""
        arrays = self.load(stage, key)
        if arrays is None:
            self.save(stage, key, arrays := compute())
        return arrays

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Return a temporary folder. It is in the store if there is one, since the system's may be held in memory."""
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            for abandoned in self.folder.glob(f"{SCRATCH}*"):  # by a run that was killed
                shutil.rmtree(abandoned, ignore_errors=True)
        return tempfile.TemporaryDirectory(prefix=SCRATCH, dir=self.folder)

    def tidy(self) -> None:
        """Delete what only earlier inputs needed, in the stages that this run went through."""
        stages = {name.split("-")[0] for name in self.used}
        for path in self.folder.glob("*.npz") if self.folder else ():
            ours = re.fullmatch(r"([a-z]+)-[0-9a-f]{32}\.npz", path.name)
            if ours and ours[1] in stages and path.name not in self.used:
                path.unlink()

    def _path(self, folder: Path, stage: str, key: str) -> Path:
        self.used.add(name := f"{stage}-{key}.npz")
        return folder / name
