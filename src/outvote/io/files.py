"""What every reader and writer shares: errors that name the file, and writes that lose nothing."""

import io
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from outvote.io.limits import MOST_BYTES, check_limit

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
FIRST_PROCESS = os.getpid()  # a forked one has another number
# Names in one message. More would not fit in two lines of a terminal.
MOST_LISTED = 12

_protected: list[set[tuple[int, int]]] = []  # for each `protecting_inputs`, the device and inode of what was read


class InputWarning(UserWarning):
    """A part of an input was left out or is damaged, and the rest was read."""


def name_of(path: PathLike) -> str:
    """Give the name by which messages call an input."""
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


def listed(names: Sequence[str]) -> str:
    """Join the first few names for a message."""
    return ", ".join(names[:MOST_LISTED]) + (", ..." if len(names) > MOST_LISTED else "")


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for "-", as a seekable stream. What goes wrong in the block names the file."""
    is_standard = str(path) == STANDARD_STREAM
    try:
        source = sys.stdin.buffer if is_standard else open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise type(error)(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with nullcontext() if is_standard else source:
            protect(0 if is_standard else path)
            stream = source if _is_whole_file(source) else _buffered(source)
            size = stream.seek(0, os.SEEK_END)
            if not size:
                raise ValueError("it is empty")
            check_limit(size, MOST_BYTES, "bytes")
            stream.seek(0)
            yield stream
    except ImportError as error:
        raise ImportError(f"Cannot read {name_of(path)}. {error}") from None
    except InputWarning:  # which the caller has made an error
        raise
    except Exception as error:  # on a damaged file, parsers raise nearly anything
        raise ValueError(f"Cannot read {name_of(path)}: {str(error).rstrip('.') or type(error).__name__}.") from error


def _is_whole_file(stream: IO[bytes]) -> bool:
    """On Windows a pipe claims to be seekable, and anywhere a caller may have read some of standard input."""
    with suppress(io.UnsupportedOperation):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and not stream.tell()
    return False


def _buffered(pipe: IO[bytes]) -> IO[bytes]:
    buffer = io.BytesIO()
    while buffer.tell() <= MOST_BYTES and buffer.write(pipe.read(2**20)):
        pass
    return buffer


def protect(path: PathLike | int) -> None:
    """Count a file as an input, if `protecting_inputs` is in force. It is known by its inode, under any name."""
    if _protected:
        with suppress(OSError, ValueError):  # its reader will say that it is missing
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
    if _protected and os.path.isfile(path) and any(_identity(path) in inputs for inputs in _protected):
        raise ValueError(f"Will not replace {path}, which is an input. Choose another name for the output.")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Keep every writer of this package from replacing a file that one of its readers has opened in the block."""
    _protected.append(set())
    try:
        yield
    finally:
        _protected.pop()


class _CheckedFile(io.FileIO):
    """This file remembers a failed write, which a library may swallow or reword."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            raise

    def fileno(self) -> int:
        """Pillow and NumPy would write to the descriptor themselves, and miss a write that a full disk cuts short."""
        raise io.UnsupportedOperation("fileno")


@contextmanager
def _checked(path: PathLike, mode: str, durable: bool = False) -> Iterator[IO[Any]]:
    file = _CheckedFile(os.fspath(path), mode.strip("bt"))
    binary = io.BufferedWriter(file)
    try:
        with binary if "b" in mode else io.TextIOWrapper(binary, "utf-8", newline="") as stream:
            yield stream
            if durable and not stream.closed:
                stream.flush()
                os.fsync(io.FileIO.fileno(file))
    except Exception:
        if not file.failure:
            raise
    if file.failure:
        raise file.failure


@contextmanager
def atomic_write(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once all of it is written. Text, with mode "w", is UTF-8."""
    check_output(path)
    before, target = os.stat(path) if os.path.exists(path) else None, os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        if before and not stat.S_ISREG(before.st_mode):  # a device or a pipe must not be replaced
            with _checked(path, mode) as stream:
                yield stream
            return
        # An old file gives way only once the new one is on the disk.
        with _checked(partial, mode.replace("w", "x"), durable=bool(before)) as stream:
            if before:
                os.chmod(partial, before.st_mode)
            yield stream
        os.replace(partial, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, partial):  # about something else
            raise
        raise type(error)(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(partial)
