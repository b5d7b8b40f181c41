"""Gain compensation (Brown and Lowe 2007), and the vignetting that all photos share (Goldman and Chen 2005).

Both are factors, so they can be fitted to gamma-encoded values as well as to linear ones.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from outvote.panorama.layers import CLIPPED, Layer

LEAST_OVERLAP = 20  # cells; the mean of fewer is mostly misalignment
SAMPLES = 256  # cells of each overlap; they give its ratio to about half a percent
DARK = 10.0  # gray levels; a ratio of smaller values is mostly noise
OUTLYING = 0.05  # the log of a ratio, at which a cell has half its weight: something moved, or is misaligned
ROUNDS = 4  # of IRLS; the weights then hardly change
# The prior on vignetting counts as so many cells in a corner that show none. It decides only where overlaps are thin.
VIGNETTING_PRIOR = 0.1
# These count as a share of a typical overlap.
GAIN_PRIOR = 1e-4  # for a gain of 1; it only sets their geometric mean
TINT_PRIOR = 1.0  # for a photo's own white balance, so that small errors do not add up to a colour cast


class Exposure(NamedTuple):
    """The gain of each photo and channel, and the coefficients of r² and r⁴ in the log of the lens's brightness."""

    gains: np.ndarray
    vignetting: np.ndarray

    def devignetting(self, layer: Layer) -> np.ndarray:
        """Return the factor that undoes the vignetting in each cell."""
        first, second = self.vignetting.astype(np.float32)
        return np.exp(-layer.squared_radii * (first + second * layer.squared_radii))


class _Overlap(NamedTuple):
    """Cells that two photos share: their log ratios, the differences of their r² and r⁴, and their weights."""

    photos: tuple[int, int]
    ratios: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    neutral: np.ndarray  # 1 for gray, and near 0 for a strong colour


def estimate_exposure(layers: Sequence[Layer]) -> Exposure:
    """Return what makes overlaps equally bright. The geometric mean of the gains is 1.

    Vignetting shows in how the ratio changes within an overlap, and the gains in what is left.
    """
    if not (overlaps := list(_overlaps(layers))):
        return Exposure(np.ones((len(layers), 3), np.float32), np.zeros(2))
    photos, ratios, terms, priors, neutral = map(np.array, zip(*overlaps, strict=True))
    gray, vignetting = ratios.mean(axis=2), np.zeros(2)
    errors = gray - np.median(gray, axis=1, keepdims=True)
    for _ in range(ROUNDS):
        weights = priors / (1 + np.square(errors / OUTLYING))
        shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        changes, rows = gray - (shares @ gray[..., None])[..., 0], terms - shares @ terms
        weighted = (rows * weights[..., None]).reshape(-1, 2).T
        normal = weighted @ rows.reshape(-1, 2) + VIGNETTING_PRIOR * np.eye(2)
        vignetting = np.linalg.solve(normal, weighted @ changes.ravel())
        errors = changes - rows @ vignetting
    # A channel that is dark, as green is in a red wall, shows the camera's tone curve more than its white balance.
    tints, tinted = ratios - gray[..., None], weights * neutral
    steps = np.sum(shares[:, 0] * (gray - terms @ vignetting), axis=1, keepdims=True)
    tint_steps = np.sum(tinted[..., None] * tints, axis=1) / tinted.sum(axis=1, keepdims=True)
    logs = _integrate(len(layers), photos, steps, weights.sum(axis=1), GAIN_PRIOR)
    logs = logs + _integrate(len(layers), photos, tint_steps, tinted.sum(axis=1), TINT_PRIOR)
    return Exposure(np.exp(logs).astype(np.float32), vignetting)


def _integrate(count: int, pairs: np.ndarray, steps: np.ndarray, weights: np.ndarray, prior: float) -> np.ndarray:
    """Return values for `count` photos whose differences are near the pairs' `steps`, and which are near zero."""
    incidence = np.zeros((len(pairs), count))
    np.put_along_axis(incidence, pairs, np.array([[1, -1]]), axis=1)
    weighted = incidence.T * (weights / weights.mean())
    return np.linalg.solve(weighted @ incidence + prior * np.eye(count), weighted @ steps)


def _overlaps(layers: Sequence[Layer]) -> Iterator[_Overlap]:
    usable = [(layer.inside > 0) & (layer.peaks < CLIPPED) for layer in layers]
    for (i, first), (j, second) in itertools.combinations(enumerate(layers), 2):
        start, stop = np.maximum(first.start, second.start), np.minimum(first.stop, second.stop)
        if np.any(start >= stop):
            continue
        here, there = first.part(start, stop), second.part(start, stop)
        shared = usable[i][here] & usable[j][there]
        if len(cells := np.flatnonzero(shared)) < LEAST_OVERLAP:
            continue
        chosen = np.unravel_index(cells[np.random.default_rng(0).integers(len(cells), size=SAMPLES)], shared.shape)
        one, other = first.colors[here][chosen] + 0.5, second.colors[there][chosen] + 0.5
        near, far = first.squared_radii[here][chosen], second.squared_radii[there][chosen]
        weights = 1 / (1 + DARK**2 / (one * other).mean(axis=1)) * np.sqrt(len(cells) / SAMPLES)
        terms, both = np.column_stack([far - near, far**2 - near**2]), one + other
        yield _Overlap((i, j), np.log(other / one), terms, weights, np.square(both.min(axis=1) / both.max(axis=1)))
