"""The largest inputs that are read. Each is checked before memory is set aside for it."""

from typing import IO, Any

MOST_BYTES = 16 * 2**30  # of a file or standard input, and of what a compressed one unpacks to
MOST_ROWS = 500_000_000
MOST_PIXELS = 175_000_000  # just under the size at which Pillow takes an image for a decompression bomb


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(f"it holds {amount:,} {unit}, and the limit is {limit:,}")


def open_archive(stream: IO[bytes]) -> Any:
    """Open a zip file, unless it unpacks to too much."""
    import zipfile

    try:
        file = zipfile.ZipFile(stream)
    except zipfile.BadZipFile:
        raise ValueError("it is cut short or damaged") from None
    check_limit(sum(member.file_size for member in file.infolist()), MOST_BYTES, "bytes when unpacked")
    return file


def check_length(stream: IO[bytes], needed: int) -> None:
    """Refuse a stream that ends before the bytes that its header promises."""
    if (left := _bytes_left(stream)) < needed:
        raise ValueError(f"it is cut short: its header promises {needed:,} bytes of data, and there are {left:,}")


def read_rest(stream: IO[bytes]) -> bytes:
    """Without a length, a stream that has read ahead would copy it all a second time."""
    return stream.read(_bytes_left(stream))


def _bytes_left(stream: IO[bytes]) -> int:
    position = stream.tell()
    return max(stream.seek(0, 2) - stream.seek(position), 0)


def read_records(stream: IO[bytes], dtype: Any, count: int) -> Any:
    """Read `count` binary records straight into an array, once the stream is known to hold them."""
    import numpy as np  # `outvote --help` does without it

    check_length(stream, count * dtype.itemsize)
    records = np.empty(count, dtype)
    stream.readinto(records.view(np.uint8))  # type: ignore[attr-defined]
    return records
