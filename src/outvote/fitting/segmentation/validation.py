"""This module tests that a structure is beyond chance (by its NFA), and not just a region full of clutter."""

import math

import numpy as np

from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import Structure
from outvote.numerics.probability import log_false_alarms
from outvote.spatial.components import connected_components

# From this width in frame units on, dense clutter can pass for a structure.
THICK = 1 / 25
# A thick structure with this many times the noise of the sharper ones is such clutter.
THICKER = 5.0
# This share of a structure's members is most of them. The rest may be outliers that its model meets.
MOST = 0.9
# They are a clump if their noise scale is this share of the radius that holds most of them.
STUBBY = 0.15
# A band that holds a greater share of the outliers than this is only a region.
MOST_CHANCE = 0.2
# A structure has this many members beyond a sample. One exact hit is a coincidence that so many tries do find.
LEAST_EXTRA_MEMBERS = 2
# A structure's surroundings reach this many times the median distance of its members from their middle.
SURROUNDINGS = 2.0


def is_valid(mixture: Mixture, structure: Structure, shares: np.ndarray) -> bool:
    """Return whether a structure is beyond chance among the points that no other has."""
    unclaimed, members = mixture.shares[OUTLIERS] + shares, (shares[:-1] > 0.5).nonzero()[0]
    if len(members) < structure.kind.family.sample_size + LEAST_EXTRA_MEMBERS:
        return False
    return (_is_valid_for_matches if mixture.matched else _is_valid_for_points)(mixture, structure, members, unclaimed)


def _is_valid_for_matches(mixture: Mixture, structure: Structure, members: np.ndarray, unclaimed: np.ndarray) -> bool:
    if structure.squared_scale > clutter_scale(mixture, structure.kind):
        return False
    if _is_significant(structure, unclaimed):
        return True
    # Chance has far fewer tries within one place than across the data. Pairing at random shows what it does there.
    points = mixture.neighbours.points
    distances = np.square(points - points[members].mean(axis=0)).sum(axis=1)
    unclaimed[:-1] *= distances < SURROUNDINGS**2 * np.median(distances[members])
    return _is_significant(structure, unclaimed)


def _is_valid_for_points(mixture: Mixture, structure: Structure, members: np.ndarray, unclaimed: np.ndarray) -> bool:
    kind, squared_scale = structure.kind, structure.squared_scale
    if _is_clump(structure, mixture.neighbours.points[members]):
        return False
    # The engine's test counts a crowd as one point, and a thick band holds few crowds. Its side bands tell more.
    is_band = squared_scale > THICK**2 and _stands_out(kind, squared_scale, structure.errors())
    if is_band and (_is_one_piece(mixture, members) or _is_significant(structure, unclaimed)):
        return True
    if squared_scale > clutter_scale(mixture, kind) or not _is_significant(structure, unclaimed):
        return False
    # With the others' points gone, a sliver of a band or the wall between two holes would stand out.
    hosts = (row for row, other in enumerate(mixture.structures, 1) if 4 * squared_scale < other.squared_scale)
    doubtful = squared_scale > (2 * THICK) ** 2 or any(mixture.holds(row, members) for row in hosts)
    return not doubtful or _is_significant(structure, mixture.blank() + 1, around=True)


def _is_clump(structure: Structure, members: np.ndarray) -> bool:
    """Say whether the members reach hardly farther along a model than off it, so that any through them would fit."""
    kind = structure.kind
    if kind.given_scale or not kind.family.dimension:
        return False
    squares, rank = np.square(members - members.mean(axis=0)).sum(axis=1), int(MOST * len(members))
    return bool(structure.squared_scale * kind.unit**2 > STUBBY**2 * np.partition(squares, rank)[rank])


def _is_one_piece(mixture: Mixture, members: np.ndarray) -> bool:
    """Say whether links between neighbours join most of the members. Clumps that line up by chance are apart."""
    links = mixture.neighbours.links[members]
    here, link = np.nonzero(np.isin(links, members))
    pieces = connected_components(mixture.count, members[here], links[here, link])
    return bool(np.bincount(pieces).max() > MOST * len(members))


def clutter_scale(mixture: Mixture, kind: Kind) -> float:
    """Return the squared scale above which a structure may be clutter: thick, and far thicker than the others."""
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
    # Where a band runs along the outline of some points, half of its side band is empty.
    sides = (2**family.codimension - 1) / (2 if family.dimension and not family.pairings else 1)
    return thin and log_false_alarms(inner, outer, 1 / (1 + sides), family.sample_size, 1) < 0
