"""Evening out the photos' colours: a gain for each photo, and then a smooth offset that hides its seams."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from outvote.imaging.pyramids import reduce
from outvote.imaging.sampling import sample
from outvote.imaging.smoothing import blur

BLUR = 4  # pixels of a depth map over which a colour is taken, so that a slightly misplaced vertex has the same
USABLE = 8, 247  # gray levels between which a colour is neither noise nor clipped
ROUNDS = 4  # of reweighting
OUTLIER = 0.15  # the difference of logarithms at which a colour counts half: a highlight, or something that moved
RIDGE = 0.02  # of each observation, as a pull towards a gain of 1. Without it, gains drift along a chain of photos.
FIELD_STEP = 8  # pixels of a depth map for each of a field of offsets
SCALES = 1, 3, 9  # of the Gaussians that spread an offset from its seam, in pixels of that field
FADING = 0.1  # the weight of each scale against the one before, and of no offset against the last


def colors_at(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the mean colour (N, 3) around each pixel."""
    x, y = ((pixels + 0.5) / BLUR - 0.5).T
    small = reduce(image, BLUR)
    x, y = x.clip(0, small.shape[1] - 1), y.clip(0, len(small) - 1)
    return np.column_stack([sample(small[..., channel], x, y) for channel in range(3)])


def exposure_gains(vertices: Sequence[np.ndarray], colors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the gains (views, 3) under which the `colors` that each view gives its `vertices` agree best."""
    views = np.repeat(np.arange(len(vertices)), [len(each) for each in vertices])
    _, points = np.unique(np.concatenate(vertices), return_inverse=True)
    values, gains = np.concatenate(colors), np.zeros((len(vertices), 3))
    weights = usable = np.where(((values > USABLE[0]) & (values < USABLE[1])).all(axis=1), 1, 1e-9)
    values, rows = np.log(np.maximum(values, 1)), np.arange(len(views))
    by_view = sparse.csr_array((np.ones(len(rows)), (views, rows)), (len(vertices), len(rows)))
    for _ in range(ROUNDS if len(rows) else 0):
        # Each point's true colour is the weighted mean of its corrected ones, which leaves a system in the gains.
        totals = np.bincount(points, weights)
        means = sparse.csr_array((weights / totals[points], (points, rows)))
        shares = means @ by_view.T
        system = np.diag((1 + RIDGE) * (by_view @ weights) + 1e-6) - (shares.T * totals @ shares).toarray()
        gains = np.linalg.solve(system, by_view @ (weights[:, None] * ((means @ values)[points] - values)))
        corrected = values + gains[views]
        weights = usable / (1 + np.mean((corrected - (means @ corrected)[points]) ** 2, axis=1) / OUTLIER**2)
    return np.exp(gains)


def offset_field(size: tuple[int, int], pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return a small image of colour offsets that has these at these pixels, and fades away from them."""
    shape = tuple(-(-side // FIELD_STEP) for side in size[::-1])
    x, y = ((pixels + 0.5) / size * shape[::-1]).astype(int).T
    places = np.ravel_multi_index((y, x), shape, mode="clip")
    planes = [np.bincount(places, values, np.prod(shape)).reshape(shape) for values in (*offsets.T, np.ones(len(x)))]
    # Times its scale, the blur of a seam is as high at every scale.
    *sums, weight = (
        sum(FADING**level * scale * blur(plane, scale) for level, scale in enumerate(SCALES)) for plane in planes
    )
    return np.dstack(sums) / np.atleast_3d(weight + FADING ** len(SCALES))
