"""Learning how much each word's vote for each displacement is worth (after Maji and Malik 2009)."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from outvote.hough.learned.codebook import CELL, describe, match

# Shifted and zoomed copies of an example. More would add nothing new.
MOST_COPIES = 12
# Windows of each kind. The fewer examples, the more copies.
WANTED_WINDOWS = 4000
# Pixels of shift that the search's own steps leave.
JITTER = 1.5
# The share of the size that its steps of scale leave.
ZOOM_JITTER = 0.06
# Cells. A part may sit a little off where it was seen.
SMOOTHING = 0.8
# The factor on the squared weights: a prior of unit variance.
PENALTY = 1.0
# Steps of L-BFGS, which bound the time of training.
ITERATIONS = 60


def training_windows(
    positives: Sequence[np.ndarray], negatives: Sequence[np.ndarray], mirror: bool, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, bool]]:
    """Windows of the positives' size, and whether each shows the object in its place."""
    shape = np.array(positives[0].shape)

    def copies(images: Sequence[np.ndarray], share: float = 1.0) -> Iterator[np.ndarray]:
        count = max(len(images), min(int(share * WANTED_WINDOWS), int(share * MOST_COPIES * len(positives))))
        for index in range(count):
            image = images[index % len(images)]
            yield image[:, ::-1] if mirror and (index // len(images) + index) % 2 else image

    def background(image: np.ndarray) -> np.ndarray:
        middle = random.uniform(-0.5, 0.5, 2) * np.maximum(image.shape - shape, shape / 2)
        return _window(image, shape, middle, np.exp(random.uniform(-0.3, 0.5)))

    for image in copies(positives):
        yield _window(image, shape, random.uniform(-JITTER, JITTER, 2), 1 + random.uniform(-1, 1) * ZOOM_JITTER), True
    for image in copies(negatives, 1.5):
        yield background(image), False
    # Parts of the object, in the wrong place or at the wrong size, must not add up to it.
    for image in copies(positives):
        miss = random.normal(size=3)
        miss *= random.uniform(0.3, 0.6) / np.linalg.norm(miss)
        window = _window(image, shape, miss[:2] * shape, np.exp(1.3 * miss[2]), np.nan)
        yield np.where(np.isnan(window), background(negatives[int(random.integers(len(negatives)))]), window), False


def _window(
    image: np.ndarray, shape: np.ndarray, shift: np.ndarray, zoom: float, fill: float | None = None
) -> np.ndarray:
    offset = (np.array(image.shape) - 1) / 2 + shift - (shape - 1) / 2 / zoom
    mode = "reflect" if fill is None else "constant"
    return scipy.ndimage.affine_transform(
        image, [1 / zoom] * 2, offset, tuple(shape), order=1, mode=mode, cval=fill or 0.0
    )


def learn_votes(windows: Iterator[tuple[np.ndarray, bool]], words: np.ndarray) -> tuple[np.ndarray, float]:
    """The weight of each word at each place in the window, and the bias, by logistic regression.

    The votes for a window then add up to the log odds that it shows the object.
    """
    matches, labels = zip(*((match(describe(image, CELL), words), label) for image, label in windows), strict=True)
    nearest, strengths = map(np.array, zip(*matches, strict=True))
    shape, signs = (*nearest.shape[1:3], len(words)), np.where(labels, 1, -1).astype(np.float32)
    columns = nearest + np.arange(shape[0] * shape[1], dtype=np.int32).reshape(*shape[:2], 1) * len(words)
    starts = np.arange(len(signs) + 1, dtype=np.int32) * columns[0].size
    activations = scipy.sparse.csr_array((strengths.ravel(), columns.ravel(), starts), (len(signs), np.prod(shape)))

    def smooth(weights: np.ndarray) -> np.ndarray:
        return scipy.ndimage.gaussian_filter(
            weights.reshape(shape), SMOOTHING, output=np.float32, mode="constant", axes=(0, 1)
        )

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        free, bias = unknowns[:-1], np.float32(unknowns[-1])
        margins = signs * (activations @ smooth(free).ravel() + bias)
        slopes = -signs * scipy.special.expit(-margins)
        value = np.logaddexp(0, -margins).sum(dtype=float) + PENALTY / 2 * free @ free
        return value, np.append(smooth(slopes @ activations).ravel() + PENALTY * free, slopes.sum())

    start = np.zeros(activations.shape[1] + 1)
    best = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
    return np.ascontiguousarray(smooth(best[:-1]).transpose(2, 0, 1)), float(best[-1])
