"""Whether a structure is real: beyond chance, and not just a region that is full of clutter."""

import math

import numpy as np

from outvote._jit import kernel
from outvote.consensus.judging.noise import survey
from outvote.consensus.judging.significance import is_significant, log_false_alarms
from outvote.consensus.workspace import ERROR, Handle, copy
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import Structure, take_for_search

THICK = 1 / 25  # a width, in frame units, at which dense clutter can pass for a structure
THICKER = 5.0  # times the noise of the sharper structures
MOST_CHANCE = 0.2  # that a band holds an outlier; a structure any thicker is only a region
LEAST_WITNESSES = 2  # members beyond a sample; one exact hit is a coincidence that so many tries do find
SURROUNDINGS = 2.0  # times the median distance of a structure's members from their middle


def is_real(mixture: Mixture, structure: Structure, shares: np.ndarray) -> bool:
    """Whether a structure is beyond chance among the points that no other has: all, or those around it."""
    unclaimed, members, points = mixture.shares[OUTLIERS] + shares, shares[:-1] > 0.5, mixture.neighbours.points
    least = structure.kind.family.sample_size + LEAST_WITNESSES
    if np.count_nonzero(members) < least or structure.core > clutter_core(mixture, structure.kind):
        return False
    significant = _is_significant(structure, unclaimed)
    if not mixture.matched:
        # With the others' points gone, a sliver of a band or the wall between two holes would stand out.
        hosts = (row for row, other in enumerate(mixture.structures, 1) if 4 * structure.core < other.core < THICK**2)
        doubtful = structure.core > (2 * THICK) ** 2 or any(mixture.holds(row, members.nonzero()[0]) for row in hosts)
        return significant and (not doubtful or _is_significant(structure, mixture.blank() + 1, around=True))
    if significant:
        return True
    # Chance has far fewer tries within one place than across the data. Pairing at random shows what it does there.
    distances = np.square(points - points[members].mean(axis=0)).sum(axis=1)
    unclaimed[:-1] *= distances < SURROUNDINGS**2 * np.median(distances[members])
    return _is_significant(structure, unclaimed)


def clutter_core(mixture: Mixture, kind: Kind) -> float:
    """Above it a structure is thick, and far thicker than the noise that the others show: a layer of things."""
    sizes = mixture.sizes[1:].tolist()
    wanted = math.inf if kind.given_core else sum(sizes) / 4
    for core, size in sorted(zip((structure.core for structure in mixture.structures), sizes, strict=True)):
        if (wanted := wanted - size) < 0:
            return max(THICKER**2 * core, THICK**2)
    return math.inf


def _is_significant(structure: Structure, among: np.ndarray, around: bool = False) -> bool:
    """Whether its support is beyond chance, among the points with a share above one half.

    With `around`, no band counts that is much wider than its own: it would be another structure's.
    """
    kind, core, size = structure.kind, structure.core, structure.kind.family.sample_size
    if _take_for_survey(*kind.handles, structure.model, among) <= size:
        return False
    found = survey(kind.near, size, 3 * math.sqrt(core) if around else math.inf)
    sharp = kind.given_core > 0 or (core < (2 * found.band) ** 2 and _stands_out(kind, core))
    return sharp and found.chance < MOST_CHANCE and is_significant(kind.near, kind.spare, found, size)


def _stands_out(kind: Kind, core: float) -> bool:
    """Whether the points just surveyed crowd a thick band more than the next one; further flanks leave the data."""
    if core < THICK**2:
        return True
    family, errors = kind.family, kind.near.table[ERROR, : kind.near.job["count"]]
    inner, outer = (float(np.count_nonzero(errors < core * widths**2)) for widths in (2, 4))
    thin = (4 * core) ** (family.codimension / 2) < 1.5 * MOST_CHANCE
    return thin and log_false_alarms(inner, outer, 0.5**family.codimension, family.sample_size, 1) < 0


@kernel
def _take_for_survey(handle: Handle, spare: Handle, model: np.ndarray, among: np.ndarray) -> int:
    copy(spare[0].best, model, len(model))
    return take_for_search(handle, spare, among)
