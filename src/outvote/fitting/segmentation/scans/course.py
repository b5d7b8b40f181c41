"""Regions are grown level by level, settled on the finest, and carried to all points."""

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.fitting.segmentation.scans.assignment import compete, spread
from outvote.fitting.segmentation.scans.growing import (
    FEWEST_MEMBERS,
    FREE,
    LEAST_SIGMA,
    Region,
    Rules,
    grow_regions,
    spread_out,
)
from outvote.fitting.segmentation.scans.levels import MOST_POINTS, Level, dither, flat_levels
from outvote.fitting.segmentation.scans.merging import Merger, members_of
from outvote.fitting.segmentation.scans.shapes import refit
from outvote.spatial.voxels import voxel_labels

# Points nearer than this share of the cloud's width are one point, repeated.
SAME_POINT = 1e-9
# This share of the neighbourhoods, the thinnest, shows the scan's noise,
THINNEST = 0.1
# which is this many times their thickness if it is Gaussian.
SIGMAS_IN_THINNEST = 1.5
# It is at least this share of the typical member's sigma, since a scanner's lines can be exact where no surface is.
SHARE_OF_TYPICAL = 0.5
# A refit raises a region's noise by at most this factor, or each round would take in more of what lies around it.
MOST_SWELLING = 1.2
# A coarser level is searched only while this share of the points is free.
WORTH_SEARCHING = 0.03
# Regions are merged, and compete for their borders, this many times.
SETTLING_ROUNDS = 2
# Each time, a border moves by up to this many neighbourhoods.
BORDER_STEPS = 2
# This many points are labelled at a time.
CHUNK = 1 << 17


def find_regions(
    points: np.ndarray, rules: Rules, connected: bool, generator: np.random.Generator
) -> tuple[list[Region], np.ndarray] | None:
    """Return regions and a label for each of some finite, centred points, or None if they are no scan."""
    rows = generator.choice(len(points), min(len(points), MOST_POINTS), replace=False)
    if not (width := np.abs(points[rows[:100]]).max()):
        return None
    cells = voxel_labels(points[rows], SAME_POINT * min(width, np.median(np.abs(points[rows[:100]])) or width))
    rows = rows[np.diff(np.maximum.accumulate(cells), prepend=-1) > 0]
    points, labels, regions = dither(points, generator), np.full(len(points), FREE, np.int32), list[Region]()
    levels = flat_levels(points, rows)
    if (finest := next(levels, None)) is None:
        return None
    rules = rules._replace(noise=SIGMAS_IN_THINNEST * float(np.quantile(finest.spreads[:, 0], THINNEST)))
    grow_regions(finest, own := labels[finest.rows], regions, rules)
    labels[finest.rows] = compete(finest, own, regions)
    while np.mean(labels[finest.rows] == FREE) > WORTH_SEARCHING and (level := next(levels, None)):
        known, held = len(regions), labels[labels != FREE]
        typical = np.median(np.array([each.sigma for each in regions])[held]) if len(held) else 0.0
        rules = rules._replace(noise=max(rules.noise, SHARE_OF_TYPICAL * float(typical)))
        grow_regions(level, own := labels[level.rows], regions, rules)
        if len(regions) > known:
            free = finest.rows[labels[finest.rows] == FREE]
            labels[free] = spread(level, own, regions, points[free])
    own = _settle(finest, labels[finest.rows], regions, rules, connected)
    is_left = np.ones(len(points), bool)
    labels[finest.rows], is_left[finest.rows] = own, False
    if len(left := np.flatnonzero(is_left)):
        chunks = np.array_split(left, len(left) // CHUNK + 1)
        labels[left] = np.concatenate(list(map_in_order(lambda rows: spread(finest, own, regions, points[rows]), chunks)))
    return regions, labels


def _settle(level: Level, labels: np.ndarray, regions: list[Region], rules: Rules, connected: bool) -> np.ndarray:
    for turn in range(SETTLING_ROUNDS):
        merger = Merger(level, labels, regions, rules)
        merger.join_neighbours(labels)
        if not connected and turn == SETTLING_ROUNDS - 1:
            merger.join_distant()
        labels = merger.relabel(labels)
        for _ in range(BORDER_STEPS):
            labels = compete(level, labels, regions)
        for region, members in zip(regions, members_of(labels, len(regions)), strict=True):
            if len(members) < FEWEST_MEMBERS:
                labels[members] = FREE
                continue
            region.shape, sigma = refit(region.shape, level.points[spread_out(members)], 3)
            region.sigma = rules.sigma or max(min(sigma, MOST_SWELLING * region.sigma), LEAST_SIGMA * level.radii[members[0]])
    return compete(level, labels, regions)
