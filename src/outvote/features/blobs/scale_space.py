"""An image at ever more blur, halved whenever the blur has doubled."""

from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.features.pixels import blur

STEPS = 3  # levels from one blur to twice as much
FIRST_BLUR = 1.6  # of each octave, in its own pixels
CAMERA_BLUR = 1.0  # what an image has already, in doubled pixels
SHORTEST_SIDE = 16  # of an octave
DOUBLING_SHIFT = 0.25  # pixel u of the doubled image shows u / 2 - 1 / 4


def blur_at(level: Any) -> Any:
    """In the pixels of the level's octave."""
    return FIRST_BLUR * 2 ** (level / STEPS)


def build_octaves(gray: np.ndarray) -> list[np.ndarray]:
    """Arrays of shape (levels, height, width). The first has twice the size of the image, for the finest blobs."""
    # An extremum at each of the steps needs a difference of two levels on either side.
    increments = np.sqrt(np.diff(blur_at(np.arange(STEPS + 3)) ** 2))
    octave = np.empty((STEPS + 3, 2 * gray.shape[0], 2 * gray.shape[1]), np.float32)
    _double(gray, np.empty(gray.shape[1] + 2, np.float32), octave[1])
    blur(octave[1], np.sqrt(FIRST_BLUR**2 - CAMERA_BLUR**2), octave[0])
    octaves = []
    while True:
        for level, increment in enumerate(increments):
            blur(octave[level], increment, octave[level + 1])
        octaves.append(octave)
        halved = octave[STEPS, ::2, ::2]
        if min(halved.shape) < SHORTEST_SIDE:
            return octaves
        octave = np.empty((len(octave), *halved.shape), np.float32)
        octave[0] = halved


@kernel
def _double(gray: np.ndarray, line: np.ndarray, doubled: np.ndarray) -> None:
    """Bilinear, with the border repeated."""
    (height, width), near, far = gray.shape, np.float32(0.75), np.float32(0.25)
    for y in range(2 * height):
        nearer, farther, row = gray[y // 2], gray[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)], doubled[y]
        for x in range(width):
            line[x + 1] = near * nearer[x] + far * farther[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            row[2 * x], row[2 * x + 1] = near * line[x + 1] + far * line[x], near * line[x + 1] + far * line[x + 2]
