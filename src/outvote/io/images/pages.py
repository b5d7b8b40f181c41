"""What the decoders of still images share."""

from collections.abc import Callable
from typing import IO

import numpy as np

# Decodes one image of a file into (height, width, channels). Its argument says that gray will do.
Page = Callable[[bool], np.ndarray]


def content_of(stream: IO[bytes], length: int = -1) -> bytes:
    """Read from the start, and go back there."""
    stream.seek(0)
    content = stream.read(length)
    stream.seek(0)
    return content
