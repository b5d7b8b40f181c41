"""Eight bits that keep what features and stereo need of a deeper image."""

from collections.abc import Callable

import numpy as np

from outvote.imaging.contrast import SAMPLE_SIZE, normalized

# The bulk of an image is this share of its pixels. The rest may be lamps and highlights.
BULK = 0.95
# A bulk below this level would get too few of the 256, as in linear data of a night scene.
DARK = 32
# The logarithm then sets in at this share of the bulk's top, and at no less than this share of the whole range.
KNEE, LEAST_KNEE = 1 / 4, 1e-3


def exposed(image: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the bytes that `reduce` makes of an image, or of its logarithm if they would nearly all be dark."""
    reduced = reduce(image)
    if image.dtype == np.uint8 or _top_of_bulk(reduced) >= DARK:
        return reduced
    levels = normalized(np.moveaxis(np.atleast_3d(image)[..., : np.atleast_3d(reduced).shape[2]], 2, 0), "image")[0]
    levels = levels.clip(0, 1)
    knee = max(KNEE * _top_of_bulk(levels), LEAST_KNEE)
    lifted = np.rint(np.log1p(levels / knee) * np.float32(255 / np.log1p(1 / knee))).astype(np.uint8)
    return np.ascontiguousarray(np.moveaxis(lifted, 0, 2)).reshape(reduced.shape)


def _top_of_bulk(values: np.ndarray) -> float:
    return float(np.quantile(values.flat[:: values.size // SAMPLE_SIZE | 1], BULK))
