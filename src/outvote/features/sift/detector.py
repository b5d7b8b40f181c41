"""`sift`: the stages in their order."""

from typing import Any

import numpy as np

from outvote.features.records import Features
from outvote.features.sift.histograms import describe, main_directions
from outvote.features.sift.scale_space import DOUBLING_SHIFT, STEPS, blur_at, search_octaves
from outvote.imaging.gray import as_brightness
from outvote.imaging.pyramids import resize
from outvote.numerics.checks import whole

# A larger image is reduced first: it has thousands of blobs without its finest ones.
MOST_PIXELS = 3_200_000


def sift(image: Any, max_features: int = 4000) -> Features:
    """The strongest SIFT features of an image, with RootSIFT descriptors (Arandjelović and Zisserman 2012).

    They survive rotation, zoom and a change of viewpoint. A blob has one feature for each of its main directions.
    """
    gray = as_brightness(image)
    whole("max_features", max_features, 1)
    size = np.array(gray.shape[::-1])
    if gray.size > MOST_PIXELS:
        reduced = np.ceil(size * np.sqrt(MOST_PIXELS / gray.size)).astype(int)
        gray = resize(gray, reduced)
    octaves = search_octaves(gray)
    table = np.concatenate([each.extrema for each in octaves])
    strongest = np.argsort(-table[:, 3], kind="stable")[:max_features]
    octave = np.repeat(np.arange(len(octaves)), [len(each.extrema) for each in octaves])[strongest]

    # Each blob is looked at in the image whose blur is nearest to its own, and which has every other pixel.
    images, level = [image for each in octaves for image in each.images], table[strongest, 2]
    image_of, points = octave * STEPS + np.rint(level).astype(int) - 1, table[strongest, :2] / 2
    sigmas = blur_at(level) / 2
    blobs, angles = (each[:max_features] for each in main_directions(images, image_of, points, sigmas))
    descriptors = describe(images, image_of[blobs], points[blobs], sigmas[blobs], angles)

    step, zoom = 2.0**octave, size / gray.shape[::-1]
    pixels = (points * step[:, None] - DOUBLING_SHIFT + 0.5) * zoom - 0.5
    return Features(pixels[blobs], descriptors, (2 * sigmas * step * zoom.mean())[blobs])
