"""The cache keeps what the wheel does not hold, in one file for each function, named by a hash of all its inputs."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import platformdirs

from outvote._jit.targets import host
from outvote._version import VERSION

CHECKSUM_BYTES = hashlib.sha256().digest_size
KEY_LENGTH = 40
DAY = 24 * 3600
# An entry goes after so many seconds without use. By then it is likely that of an earlier version or edit.
LIFETIME = 30 * DAY
# Without a home, `platformdirs` raises the second.
NO_FOLDER = OSError, RuntimeError

Value = TypeVar("Value")


def folder() -> Path:
    """Return the folder in which compiled code is kept."""
    return Path(os.environ.get("OUTVOTE_CACHE_DIR") or platformdirs.user_cache_dir("outvote"))


def key_of(description: str) -> str:
    """Return the name for the code that `description` compiles to, with this version, compiler and target."""
    return hashlib.sha256((_toolchain() + description).encode()).hexdigest()[:KEY_LENGTH]


def cached(key: str, make: Callable[[], Value]) -> Value:
    """Return what is stored under `key`, or else make it and store it."""
    if (value := load(key)) is None:
        _announce_compiling()
        save(key, value := make())
    return value


def load(key: str) -> Any:
    """Return what `save` stored, or None if it is missing or damaged."""
    with contextlib.suppress(*NO_FOLDER):
        if payload := _payload(path := folder() / key):
            if _idle_time(path) > DAY:
                with contextlib.suppress(OSError):  # a read-only cache is still of use
                    os.utime(path)
            return pickle.loads(payload)
    return None


def save(key: str, value: Any) -> None:
    """Store a value atomically. With no writable folder, the next process compiles it again."""
    payload = pickle.dumps(value)
    with contextlib.suppress(*NO_FOLDER):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _evict(folder())
        with tempfile.NamedTemporaryFile(dir=folder(), suffix=".part", delete=False) as file:
            file.write(_checksum(key, payload) + payload)
        os.replace(file.name, folder() / key)


@functools.cache
def _toolchain() -> str:
    generator = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("codegen.py", "elf.py"))
    return repr((VERSION, llvmlite.__version__, sys.platform, host(), hashlib.sha256(generator).hexdigest()))


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _payload(path: Path) -> bytes | None:
    content = path.read_bytes()
    checksum, payload = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path.name, payload) else None


def _idle_time(path: Path) -> float:
    return time.time() - path.stat().st_mtime


@functools.cache
def _evict(place: Path) -> None:
    """Delete old entries, once in a process. The checksum proves that a file is one, and not the user's own."""
    for path in place.glob("[0-9a-f]" * KEY_LENGTH):
        with contextlib.suppress(OSError):
            if _idle_time(path) > LIFETIME and _payload(path):
                path.unlink()


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("outvote: compiling for this processor; later runs reuse the result.", file=sys.stderr)
