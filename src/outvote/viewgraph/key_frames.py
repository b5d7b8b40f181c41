"""Key frames: the frames of a sequence that show something new."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from outvote.features.records import Features

Frame = TypeVar("Frame")


def mark_key_frames(
    frames: Iterable[Frame],
    describe: Callable[[Frame], Features],
    repeats: Callable[[Features, Features, Frame, int], bool],
) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether it is a key frame. The first and the last are, so the others lie between two.

    Args:
        frames: The sequence, of which only two frames are held at a time.
        describe: Gives the features by which frames are compared.
        repeats: Says whether a frame adds nothing. It gets the last key frame's features, the frame's features, the
            frame, and the number of steps between the two.
    """
    key, steps = None, 0
    previous: tuple[Frame, bool] | None = None
    for frame in frames:
        if previous is not None:
            yield previous
        features, steps = describe(frame), steps + 1
        is_key = key is None or not repeats(key, features, frame, steps)
        if is_key:
            key, steps = features, 0
        previous = frame, is_key
    if previous is not None:
        yield previous[0], True
