"""From a mixture of some points to a label for every row."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.consensus.judging.gaussian import gaussian_quantile
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import Structure, odds_of

REACH = 7.0  # widths, the roots of a structure's core, beyond which even a heavy tail holds hardly a member
GAUSSIAN_SHARE = 0.9999  # of the members, that are labelled where the noise has no heavy tail
GAUSSIAN_VARIANCE = 0.82  # cores
UNEVEN = 1.07  # times a Gaussian's ratio of moments, within that band; Student's t has 1.17
FAVOURED = 0.25  # of a sample: a robust fit passes close to some points, which looks uneven too
HEAVY_SHARE = 0.01  # of the members, out to twice the band; Student's t has 0.03

ASTRAY = 3.0  # times the usual gap between a structure's members
STRAY_CHANCE = 0.1  # of the mismatches, that one equation admits by luck or by bending to them


def label_rows(mixture: Mixture, rows: Iterable[int], nearest: np.ndarray, among: Any = slice(None)) -> np.ndarray:
    """The likeliest of these `rows` of the mixture, or `OUTLIERS`, with the priors of the `nearest` points."""
    best, labels = mixture.priors[OUTLIERS, nearest], np.full(len(nearest), OUTLIERS)
    odds, heavy = np.empty_like(best), _has_heavy_tails(mixture)
    for row in rows:
        structure = mixture.structures[row - 1]
        kind, core, whole = structure.kind, structure.core, structure.kind.estimation
        errors = whole.residuals_of(structure.model)[among]
        np.square(np.multiply(errors, 1 / whole.unit, out=errors), out=errors)
        odds_of(errors, kind.family.codimension, core, kind.peak(core), odds)
        # Whatever touches a surface has it for a neighbour, whereas a mismatch is near no right match.
        farthest = (math.inf if mixture.matched else REACH**2 * core) if heavy else _gaussian_band(structure)
        farthest = (whole.threshold / whole.unit) ** 2 if whole.threshold else farthest
        _claim(_without_strays(mixture, row), nearest, odds, errors, farthest, row, best, labels)
    return labels


def _has_heavy_tails(mixture: Mixture) -> bool:
    """Whether points crowd the edges of the Gaussian bands, inside or out. One sensor saw all, so they are pooled."""
    inside = outside = 0.0
    for row, structure in enumerate(mixture.structures, 1):
        errors, half = structure.errors(), structure.kind.family.codimension / 2
        errors, band = errors[(mixture.labels == row) | (mixture.labels == OUTLIERS)], _gaussian_band(structure)
        inner, middle, outer = errors[errors < band], *(np.count_nonzero(errors < times * band) for times in (4, 64))
        gaussian = half * (math.gamma(half) / math.gamma(half + 0.5)) ** 2  # its mean square, over its squared mean
        inside += len(inner) * (len(inner) * inner.sum() / (np.sqrt(inner).sum() ** 2 + 1e-100) / gaussian - UNEVEN)
        inside -= FAVOURED * structure.kind.family.sample_size
        outliers = (outer - middle) * (4**half - 1) / (64**half - 4**half)
        outside += middle - len(inner) - 2 * outliers - HEAVY_SHARE * len(inner)
    return inside > 0 or outside > 0


def _gaussian_band(structure: Structure) -> float:
    sigmas = gaussian_quantile(structure.kind.family.codimension, GAUSSIAN_SHARE)
    return GAUSSIAN_VARIANCE * structure.core * sigmas**2


def _without_strays(mixture: Mixture, row: int) -> np.ndarray:
    """A row's priors, less those of matches that lie far along their epipolar lines, if chance explains so many."""
    priors, gaps = mixture.priors[row], mixture.neighbours.gaps
    if not mixture.matched or mixture.structures[row - 1].kind.family.codimension > 1 or not mixture.sizes[row]:
        return priors
    members = mixture.labels == row
    astray = gaps > ASTRAY * np.sort(gaps[members])[mixture.sizes[row] // 2]
    by_chance = np.count_nonzero(astray & members) <= STRAY_CHANCE * mixture.sizes[OUTLIERS]
    return priors[:-1] * ~astray if by_chance else priors


@kernel
def _claim(
    priors: np.ndarray,
    nearest: np.ndarray,
    odds: np.ndarray,
    errors: np.ndarray,
    farthest: float,
    label: int,
    best: np.ndarray,
    labels: np.ndarray,
) -> None:
    for row in range(len(labels)):
        value = priors[np.uint64(nearest[row])] * odds[row] * np.float32(errors[row] <= farthest)
        labels[row] = label if value > best[row] else labels[row]
        best[row] = max(best[row], value)
