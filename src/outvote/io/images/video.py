"""Video, through FFmpeg's libraries."""

import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import numpy as np

from outvote.io.extras import require
from outvote.io.files import InputWarning, listed
from outvote.io.images.levels import upright
from outvote.io.limits import MOST_PIXELS, check_length, check_limit

# The EXIF orientation for the signs of a display matrix's entries a, b, c and d.
ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5, (0, 1, -1, 0): 6}
ORIENTATIONS |= {(0, -1, -1, 0): 7, (0, -1, 1, 0): 8}
ENCODERS = {"mp4": ("mpeg4", "yuv420p"), "avi": ("mjpeg", "yuvj420p")}
# On FFmpeg's scale from 2 to 31. At 3, thin coloured lines stay sharp.
QUANTIZER = "3"
# So many packets are decoded while the caller works on a frame.
PACKETS_AHEAD = 4
MATROSKA, MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def decode(stream: IO[bytes], name: str, gray: bool, full_depth: bool) -> Iterator[np.ndarray]:
    """Yield upright frames as (height, width, channels). Damaged ones are named in a warning."""
    from concurrent.futures import ThreadPoolExecutor

    _check_whole(stream)
    av = require("av", "photos", "Video")
    # Before version 19, PyAV refuses metadata that is not UTF-8 unless it is told otherwise.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
    try:
        # A playlist could name other files and addresses, so FFmpeg may open nothing itself.
        container = av.open(stream, options={"protocol_whitelist": "none"}, **lenient)
    except av.FFmpegError:
        raise ValueError("it is damaged, or not a video") from None
    # A thread decodes ahead. FFmpeg's own threads for whole frames can lose sound ones near damage, without a word.
    with container, ThreadPoolExecutor(1) as decoder:
        track = container.streams.best("video")
        if track is None or track.codec_context is None or container.format.name == "tty":  # which draws any text
            raise ValueError("it is damaged, or not a video")
        check_limit(track.codec_context.width * track.codec_context.height, MOST_PIXELS, "pixels in a frame")
        if track.codec_context.name == "h264":  # with threads, its decoder neither patches damage nor reports it
            track.codec_context.thread_count = 1
        count, packets, damaged, converter = 0, 0, set(), av.video.reformatter.VideoReformatter()
        try:
            for size, decoded in _ahead((each.size, decoder.submit(each.decode)) for each in container.demux(track)):
                packets += size > 0
                try:
                    frames = decoded.result()
                except av.FFmpegError:
                    frames = []
                    damaged.add(packets)
                for frame in frames:
                    count += 1
                    if frame.is_corrupt:
                        damaged.add(count)
                    yield _pixels(frame, converter, gray, full_depth)
        finally:  # also if the caller wants only the first frames
            if damaged and count:
                message = f"{name}: damaged frames are patched or left out: {listed(list(map(str, sorted(damaged))))}."
                warnings.warn(message, InputWarning, stacklevel=2)
        if not count:
            raise ValueError("it is damaged, or not a video")
        if packets < len(track.index_entries):
            message = f"{name} is damaged: only {packets:,} of its {len(track.index_entries):,} frames were found."
            warnings.warn(message, InputWarning, stacklevel=2)


def _ahead(items: Iterator[Any]) -> Iterator[Any]:
    waiting = deque(islice(items, PACKETS_AHEAD))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(items, 1))


def _pixels(frame: Any, converter: Any, gray: bool, full_depth: bool) -> np.ndarray:
    """A gray video of more than eight bits comes from a sensor that may use few of its levels, so it stays deep."""
    is_gray = frame.format.name.startswith("gray")
    if frame.format.components[0].bits > 8 and (full_depth or is_gray):
        layout = "gray16le" if gray or is_gray else "rgb48le"
    else:
        layout = "gray" if gray else "rgb24"
    pixels = converter.reformat(frame, format=layout, threads=1).to_ndarray()  # more cost more than they save
    matrix = frame.side_data.get("DISPLAYMATRIX")
    signs = () if matrix is None else tuple(np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]).tolist())
    return upright(np.atleast_3d(pixels), ORIENTATIONS.get(signs))  # type: ignore[arg-type]


def _check_whole(stream: IO[bytes]) -> None:
    """A decoder just ends early on a file that is cut short, but most containers state how long their parts are."""
    stream.seek(0)
    head = stream.read(8)
    if head[:4] == b"RIFF":
        check_length(stream, int.from_bytes(head[4:], "little"))
    if head[:4] == MATROSKA and (at := stream.read(128).find(MATROSKA_SEGMENT + b"\1")) >= 0:
        stream.seek(at + 13)
        size = int.from_bytes(stream.read(7))
        check_length(stream, 0 if size == 2**56 - 1 else size)  # a live recording leaves it open
    while head[4:] in (b"ftyp", b"moov", b"moof", b"mdat", b"free", b"wide"):
        size = int.from_bytes(head[:4]) - 8
        size = int.from_bytes(stream.read(8)) - 16 if size == -7 else size  # a length of 1 stands for a longer field
        if size < 0:  # up to the end, wherever that is
            break
        check_length(stream, size)
        stream.seek(size, os.SEEK_CUR)
        head = stream.read(8)
    stream.seek(0)


def encode(stream: IO[bytes], kind: str, frames: Iterable[np.ndarray], rate: float) -> None:
    """Write RGB frames as one of the `ENCODERS`, at `rate` a second."""
    from fractions import Fraction

    av = require("av", "photos", "Video")
    with av.open(stream, "w", kind) as container:
        encoder, layout = ENCODERS[kind]
        track = container.add_stream(encoder, Fraction(rate).limit_denominator(1001))
        codec = track.codec_context
        codec.pix_fmt, codec.options = layout, {"qmin": QUANTIZER, "qmax": QUANTIZER}
        for index, pixels in enumerate(frames):
            if not index:
                codec.height, codec.width = pixels.shape[:2]
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(track.encode())
