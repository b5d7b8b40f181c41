"""This module labels every row of the input, from a mixture that was fitted to some of them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F64_1D, I64_1D
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.odds import odds_of, peak
from outvote.fitting.segmentation.structure import Structure
from outvote.numerics.probability import gaussian_quantile

# Beyond this many noise scales of a structure, even a heavy tail holds hardly a member.
REACH = 7.0
# Where the noise has no heavy tail, this share of the members is labelled.
GAUSSIAN_SHARE = 0.9999
# The variance of Gaussian noise is this multiple of the squared scale of the Student's t fitted to it.
GAUSSIAN_VARIANCE = 0.82
# A tail is heavy from this many times a Gaussian's ratio of moments within that band. Student's t has 1.17.
HEAVY_MOMENT_RATIO = 1.07
# A robust fit passes close to this share of a minimal sample's points, which also raises that ratio.
FAVOURED = 0.25
# A tail is also heavy with this share of the members out to twice the band. Student's t has 0.03.
HEAVY_SHARE = 0.01

# A match is isolated if its gap is this many times the usual one between a structure's members.
ISOLATED = 3.0
# One equation admits this share of the mismatches, by luck or by bending to them.
MISMATCH_CHANCE = 0.1


def label_rows(mixture: Mixture, rows: Iterable[int], nearest: np.ndarray, among: Any = slice(None)) -> np.ndarray:
    """Label each input with the likeliest of these `rows`, or `OUTLIERS`, using the priors of its `nearest` point."""
    best, labels = mixture.priors[OUTLIERS, nearest], np.full(len(nearest), OUTLIERS)
    odds, heavy = np.empty_like(best), _has_heavy_tails(mixture)
    for row in rows:
        structure = mixture.structures[row - 1]
        kind, squared_scale, whole = structure.kind, structure.squared_scale, structure.kind.estimator
        errors = whole.residuals(structure.model)[among]
        np.square(np.multiply(errors, 1 / whole.unit, out=errors), out=errors)
        odds_of(errors, kind.family.codimension, squared_scale, peak(squared_scale, kind.density), odds)
        # Whatever touches a surface has it for a neighbour, whereas a mismatch is near no right match.
        farthest = (math.inf if mixture.matched else REACH**2 * squared_scale) if heavy else _gaussian_band(structure)
        farthest = whole.threshold**2 if whole.threshold else farthest
        _update_labels(_without_isolated(mixture, row), nearest, odds, errors, farthest, row, best, labels)
    return labels


def _has_heavy_tails(mixture: Mixture) -> bool:
    """Return whether points crowd the edges of the Gaussian bands, inside or out.

    One sensor saw all the structures, so their evidence is pooled.
    """
    inside = outside = 0.0
    for row, structure in enumerate(mixture.structures, 1):
        errors, half = structure.errors(), structure.kind.family.codimension / 2
        errors, band = errors[(mixture.labels == row) | (mixture.labels == OUTLIERS)], _gaussian_band(structure)
        inner, middle, outer = errors[errors < band], *(np.count_nonzero(errors < times * band) for times in (4, 64))
        gaussian = half * (math.gamma(half) / math.gamma(half + 0.5)) ** 2  # its mean square, over its squared mean
        inside += len(inner) * (
            len(inner) * inner.sum() / (np.sqrt(inner).sum() ** 2 + 1e-100) / gaussian - HEAVY_MOMENT_RATIO
        )
        inside -= FAVOURED * structure.kind.family.sample_size
        outliers = (outer - middle) * (4**half - 1) / (64**half - 4**half)
        outside += middle - len(inner) - 2 * outliers - HEAVY_SHARE * len(inner)
    return inside > 0 or outside > 0


def _gaussian_band(structure: Structure) -> float:
    sigmas = gaussian_quantile(structure.kind.family.codimension, GAUSSIAN_SHARE)
    return GAUSSIAN_VARIANCE * structure.squared_scale * sigmas**2


def _without_isolated(mixture: Mixture, row: int) -> np.ndarray:
    """Return a row's priors, zeroed for matches that lie far along their epipolar lines if chance explains so many."""
    priors, gaps = mixture.priors[row], mixture.neighbours.gaps
    if not mixture.matched or mixture.structures[row - 1].kind.family.codimension > 1 or not mixture.sizes[row]:
        return priors
    members = mixture.labels == row
    isolated = gaps > ISOLATED * np.sort(gaps[members])[mixture.sizes[row] // 2]
    by_chance = np.count_nonzero(isolated & members) <= MISMATCH_CHANCE * mixture.sizes[OUTLIERS]
    return priors[:-1] * ~isolated if by_chance else priors


@kernel
def _update_labels(
    priors: F32_1D,
    nearest: I64_1D,
    odds: F32_1D,
    errors: F64_1D,
    farthest: float,
    label: int,
    best: F32_1D,
    labels: I64_1D,
) -> None:
    for row in range(len(labels)):
        value = priors[np.uint64(nearest[row])] * odds[row] * np.float32(errors[row] <= farthest)
        labels[row] = label if value > best[row] else labels[row]
        best[row] = max(best[row], value)
