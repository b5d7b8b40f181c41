"""An image at ever more blur, halved whenever the blur has doubled."""

from typing import Any, NamedTuple

import numpy as np

from outvote.features.sift.extrema import find_extrema
from outvote.imaging.pyramids import double
from outvote.imaging.smoothing import bands, blur

# Levels from one blur to twice as much, which Lowe found most repeatable.
STEPS = 3
# An extremum at each of the steps needs a difference of two levels on either side.
LEVELS = STEPS + 3
# The blur of each octave's first level, in its own pixels, as Lowe has.
FIRST_BLUR = 1.6
# The blur that an image has already, in doubled pixels.
CAMERA_BLUR = 1.0
# Pixels. A smaller octave is nearly all margin.
SHORTEST_SIDE = 16
# Pixel u of the doubled image shows u / 2 - 1 / 4.
DOUBLING_SHIFT = 0.25
# Rows at a time, to bound the memory.
BAND = 256
# Rows on either side of a band: four times the last level's blur.
HALO = 20


class Octave(NamedTuple):
    """What is kept of an octave. Its `images` have every other pixel, which blur has made enough."""

    extrema: np.ndarray  # rows of x, y, level and contrast
    images: np.ndarray  # of the levels from 1 to STEPS


def blur_at(level: Any) -> Any:
    """The blur of a level, in the pixels of its octave."""
    return FIRST_BLUR * 2 ** (level / STEPS)


def search_octaves(gray: np.ndarray) -> list[Octave]:
    """Find the extrema of every octave. The first has twice the size of the image, for the finest blobs."""
    buffer = np.empty(LEVELS * min(2 * gray.shape[0], BAND + 2 * HALO) * 2 * gray.shape[1], np.float32)
    octaves = [_search(gray, buffer, doubled=True)]
    while min(octaves[-1].images[-1].shape) >= SHORTEST_SIDE:
        octaves.append(_search(octaves[-1].images[-1], buffer, doubled=False))
    return octaves


def _search(image: np.ndarray, buffer: np.ndarray, doubled: bool) -> Octave:
    """Search one octave band by band, which spares most of the memory, and the time to fetch it."""
    height, width = np.multiply(image.shape, 2 if doubled else 1)
    extrema, images = [], np.empty((STEPS, (height + 1) // 2, (width + 1) // 2), np.float32)
    increments = np.sqrt(np.diff(blur_at(np.arange(LEVELS)) ** 2)).tolist()
    for rows, own in bands(height, BAND, HALO):
        levels = buffer[: LEVELS * (rows.stop - rows.start) * width].reshape(LEVELS, -1, width)
        if doubled:
            double(image[rows.start // 2 : rows.stop // 2], levels[1])
            blur(levels[1], np.sqrt(FIRST_BLUR**2 - CAMERA_BLUR**2), levels[0])
        else:
            levels[0] = image[rows]
        for level, increment in enumerate(increments):
            blur(levels[level], increment, levels[level + 1])
        images[:, (rows.start + own.start) // 2 :][:, : BAND // 2] = levels[1 : STEPS + 1, own, ::2][:, ::2]
        extrema.append(find_extrema(levels, own) + (0, rows.start, 0, 0))
    found = np.concatenate(extrema)
    # Two candidates may move to one peak, also from two bands.
    return Octave(found[np.unique(np.rint(found[:, :3]) @ (LEVELS, LEVELS * width, 1), return_index=True)[1]], images)
