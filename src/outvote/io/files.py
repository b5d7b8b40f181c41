"""What every reader and writer shares: errors that name the file, and writes that lose nothing."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from outvote.io.limits import MOST_BYTES, check_limit

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"

_protected: list[set[tuple[int, int]]] = []  # for each `protecting_inputs`, the device and inode of what was read


def name_of(path: PathLike) -> str:
    """What messages call an input."""
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """A seekable stream of a file, or of standard input for "-". What goes wrong in the block names the file."""
    try:
        source = sys.stdin.buffer if str(path) == STANDARD_STREAM else open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise type(error)(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with nullcontext() if str(path) == STANDARD_STREAM else source:
            protect(0 if str(path) == STANDARD_STREAM else path)
            stream = source if source.seekable() else _buffered(source)
            size = stream.seek(0, os.SEEK_END)
            if not size:
                raise ValueError("it is empty")
            check_limit(size, MOST_BYTES, "bytes")
            stream.seek(0)
            yield stream
    except ImportError:
        raise
    except Exception as error:  # on a damaged file, parsers raise nearly anything
        raise ValueError(f"Cannot read {name_of(path)}: {str(error).rstrip('.') or type(error).__name__}.") from error


def _buffered(pipe: IO[bytes]) -> IO[bytes]:
    buffer = io.BytesIO()
    while buffer.tell() <= MOST_BYTES and buffer.write(pipe.read(2**20)):
        pass
    return buffer


def protect(path: PathLike | int) -> None:
    """Count a file as an input, if `protecting_inputs` is in force. It is known by its inode, under any name."""
    if _protected and os.path.exists(path):
        _protected[-1].add(_identity(path))


def _identity(path: PathLike | int) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def check_output(path: PathLike) -> None:
    """Refuse a name that `atomic_write` would refuse, before any work is done for it."""
    if os.path.isdir(path):
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not Path(path).parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    if os.path.isfile(path) and any(_identity(path) in inputs for inputs in _protected):
        raise ValueError(f"Will not replace {path}, which is an input. Choose another name for the output.")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within the block, no writer of this package replaces a file that one of its readers has opened."""
    _protected.append(set())
    try:
        yield
    finally:
        _protected.pop()


@contextmanager
def atomic_write(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once the block has ended well. Text, with mode "w", is UTF-8."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    check_output(path)
    before = os.stat(path) if os.path.exists(path) else None
    if before and not os.path.isfile(path):  # a device or a pipe must not be replaced
        with open(path, mode, **text) as stream:
            yield stream
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, mode.replace("w", "x"), **text) as stream:
            if before:
                partial.chmod(before.st_mode)
            yield stream
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):  # about something else
            raise
        raise type(error)(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)
