"""The largest inputs that are read. Each is checked before memory is set aside for it."""

MOST_BYTES = 16 * 2**30  # of a file or standard input, and of what a compressed one unpacks to
MOST_ROWS = 500_000_000
MOST_PIXELS = 175_000_000  # just under the size at which Pillow takes an image for a decompression bomb


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(f"it holds {amount:,} {unit}, and the limit is {limit:,}")
