"""This module tests that a structure is beyond chance (by its NFA), and not just a region full of clutter."""

import math

import numpy as np

from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import Structure
from outvote.numerics.probability import log_false_alarms

# From this width in frame units on, dense clutter can pass for a structure.
THICK = 1 / 25
# A thick structure with this many times the noise of the sharper ones is such clutter.
THICKER = 5.0
# A band that holds a greater share of the outliers than this is only a region.
MOST_CHANCE = 0.2
# A structure has this many members beyond a sample. One exact hit is a coincidence that so many tries do find.
LEAST_EXTRA_MEMBERS = 2
# A structure's surroundings reach this many times the median distance of its members from their middle.
SURROUNDINGS = 2.0


def is_valid(mixture: Mixture, structure: Structure, shares: np.ndarray) -> bool:
    """Return whether a structure is beyond chance among the points that no other has: all, or those around it."""
    unclaimed, members, points = mixture.shares[OUTLIERS] + shares, shares[:-1] > 0.5, mixture.neighbours.points
    least = structure.kind.family.sample_size + LEAST_EXTRA_MEMBERS
    if np.count_nonzero(members) < least or structure.squared_scale > clutter_scale(mixture, structure.kind):
        return False
    significant = _is_significant(structure, unclaimed)
    if not mixture.matched:
        # With the others' points gone, a sliver of a band or the wall between two holes would stand out.
        hosts = (
            row
            for row, other in enumerate(mixture.structures, 1)
            if 4 * structure.squared_scale < other.squared_scale < THICK**2
        )
        doubtful = structure.squared_scale > (2 * THICK) ** 2 or any(
            mixture.holds(row, members.nonzero()[0]) for row in hosts
        )
        return significant and (not doubtful or _is_significant(structure, mixture.blank() + 1, around=True))
    if significant:
        return True
    # Chance has far fewer tries within one place than across the data. Pairing at random shows what it does there.
    distances = np.square(points - points[members].mean(axis=0)).sum(axis=1)
    unclaimed[:-1] *= distances < SURROUNDINGS**2 * np.median(distances[members])
    return _is_significant(structure, unclaimed)


def clutter_scale(mixture: Mixture, kind: Kind) -> float:
    """Return the squared scale above which a structure is clutter: thick, and far thicker than the others' noise."""
    sizes = mixture.sizes[1:].tolist()
    wanted = math.inf if kind.given_scale else sum(sizes) / 4
    for squared_scale, size in sorted(
        zip((structure.squared_scale for structure in mixture.structures), sizes, strict=True)
    ):
        if (wanted := wanted - size) < 0:
            return max(THICKER**2 * squared_scale, THICK**2)
    return math.inf


def _is_significant(structure: Structure, among: np.ndarray, around: bool = False) -> bool:
    """Return whether a structure's support is beyond chance, among the points with a share above one half.

    With `around`, no band counts that is much wider than its own: it would be another structure's.
    """
    kind, squared_scale = structure.kind, structure.squared_scale
    found = kind.estimator.support(structure.model, among, 3 * math.sqrt(squared_scale) if around else math.inf)
    if found is None or not (found.significant and found.chance < MOST_CHANCE):
        return False
    return kind.given_scale > 0 or (
        squared_scale < (2 * found.band) ** 2 and _stands_out(kind, squared_scale, found.errors)
    )


def _stands_out(kind: Kind, squared_scale: float, errors: np.ndarray) -> bool:
    """Return whether the errors crowd a thick band more than the next one. Further side bands lie outside the data."""
    if squared_scale < THICK**2:
        return True
    family = kind.family
    inner, outer = (float(np.count_nonzero(errors < squared_scale * widths**2)) for widths in (2, 4))
    thin = (4 * squared_scale) ** (family.codimension / 2) < 1.5 * MOST_CHANCE
    return thin and log_false_alarms(inner, outer, 0.5**family.codimension, family.sample_size, 1) < 0
