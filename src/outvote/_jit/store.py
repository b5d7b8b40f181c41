"""This module keeps compiled code on disk, in one file for each function, named by a hash of all its inputs."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.registry import cpu_target

CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """Return the folder in which compiled code is kept."""
    return Path(os.environ.get("OUTVOTE_CACHE_DIR") or platformdirs.user_cache_dir("outvote"))


@functools.cache
def _toolchain() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = numba.config.BOUNDSCHECK, numba.config.OPT  # type: ignore[attr-defined]
    return hashlib.sha256(repr((sources, processor, versions, settings)).encode()).hexdigest()


def key_of(description: str) -> str:
    """Return the name for the code that `description` compiles to, with this compiler and processor."""
    return hashlib.sha256((_toolchain() + description).encode()).hexdigest()[:40]


def load(key: str) -> Any:
    """Return what `save` stored, or None if it is missing or damaged."""
    with contextlib.suppress(OSError):
        content = (folder() / key).read_bytes()
        checksum, payload = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(key.encode() + payload).digest():
            return pickle.loads(payload)
    _announce_compiling()
    return None


def save(key: str, code: Any) -> None:
    """Store `code` atomically. With no writable folder, the next process compiles it again."""
    payload = serialize.dumps(code)
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder(), suffix=".part", delete=False) as file:
            file.write(hashlib.sha256(key.encode() + payload).digest() + payload)
        os.replace(file.name, folder() / key)


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("outvote: compiling for this processor; later runs reuse the result.", file=sys.stderr)
