"""The frames of a video, or of a folder of images."""

import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from outvote.io.extras import require
from outvote.io.files import PathLike, reading
from outvote.io.images import image_paths, read_image
from outvote.io.limits import MOST_PIXELS, check_length, check_limit


def read_frames(source: PathLike, gray: bool = False) -> Iterator[np.ndarray]:
    """Yield one frame at a time, as `read_image` gives them. A video needs the `photos` extra."""
    if not os.path.isdir(source):
        return _decode(source, gray)
    paths = image_paths(source)
    if not paths:
        raise ValueError(f"There are no images in {source}.")
    return (read_image(path, gray) for path in paths)


def _decode(path: PathLike, gray: bool) -> Iterator[np.ndarray]:
    with reading(path) as stream:
        _check_whole(stream)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet: the error below says it better
        cv2 = require("cv2", "photos")
        video = cv2.VideoCapture(os.path.abspath(path))  # absolute, so that no name is taken for an address
        try:
            width, height = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
            check_limit(int(width * height), MOST_PIXELS, "pixels in a frame")
            found, frame = video.read()
            if not found:
                raise ValueError("it is damaged, or not a video")
            while found:
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY if gray else cv2.COLOR_BGR2RGB)
                found, frame = video.read()
        finally:
            video.release()


def _check_whole(stream: IO[bytes]) -> None:
    """A decoder just ends early on a file that is cut short. AVI, MP4 and MOV state how long their parts are."""
    head = stream.read(8)
    if head[:4] == b"RIFF":
        check_length(stream, int.from_bytes(head[4:], "little"))
    while head[4:] in (b"ftyp", b"moov", b"mdat", b"free", b"wide"):
        size = int.from_bytes(head[:4]) - 8
        size = int.from_bytes(stream.read(8)) - 16 if size == -7 else size  # a length of 1 stands for a longer field
        if size < 0:  # up to the end, wherever that is
            return
        check_length(stream, size)
        stream.seek(size, os.SEEK_CUR)
        head = stream.read(8)
