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
from outvote.fitting.segmentation.scans.layers import split_layers
from outvote.fitting.segmentation.scans.levels import MOST_POINTS, Level, flat_levels, level_of
from outvote.fitting.segmentation.scans.merging import SMOOTH, Merger, members_of
from outvote.fitting.segmentation.scans.shapes import measure, refit
from outvote.fitting.segmentation.scans.steps import dither
from outvote.fitting.segmentation.scans.volumes import is_volume
from outvote.spatial.cloud_tree import build_tree
from outvote.spatial.voxels import firsts, voxel_labels

# Points nearer than this share of the cloud's width are one point, repeated.
SAME_POINT = 1e-9
# This share of the neighbourhoods, the thinnest, shows the scan's noise,
THINNEST = 0.1
# which is this many times their thickness if it is Gaussian.
SIGMAS_IN_THINNEST = 1.5
# It is at least this share of a neighbourhood's radius. Beside exact planes, a bend would else count as roughness.
LEAST_NOISE = 0.02
# And it is at least this share of the typical member's sigma, since a scanner's lines are exact where no surface is.
SHARE_OF_TYPICAL = 0.5
# A region with less than this share of that sigma is such a line,
TOO_THIN = 0.15
# unless it has this many points.
SMALL_REGION = 150
# A refit raises a region's noise by at most this factor, or each round would take in more of what lies around it.
MOST_SWELLING = 1.2
# A coarser level is searched only while this share of the points is free.
WORTH_SEARCHING = 0.03
# A narrow face has this share of its points next to other faces.
BORDERING = 0.75
# Regions are merged, and compete for their borders, this many times.
SETTLING_ROUNDS = 2
# Each time, a border moves by up to this many neighbourhoods.
BORDER_STEPS = 2
# A surface is fitted to at most this many members. Its warp then outweighs what more would add.
MOST_FITTED = 8192


def find_regions(
    points: np.ndarray, rules: Rules, connected: bool, generator: np.random.Generator
) -> list[tuple[Region, np.ndarray]] | None:
    """Return the regions in some finite, centred points with their members, or None if they are no scan."""
    rows = generator.choice(len(points), min(len(points), MOST_POINTS), replace=False)
    if not (width := np.abs(points[rows[:100]]).max()):
        return None
    cells = voxel_labels(
        points.take(rows, axis=0), SAME_POINT * min(width, np.median(np.abs(points[rows[:100]])) or width)
    )
    rows = rows[firsts(cells)]
    points, labels, regions = dither(points, generator), np.full(len(points), FREE, np.int32), list[Region]()
    tree = build_tree(searched := points.take(rows, axis=0), map_in_order)
    levels = flat_levels(rows, searched, tree)
    if (finest := next(levels, None)) is None:
        return None
    noise = SIGMAS_IN_THINNEST * float(np.quantile(finest.spreads[:, 0], THINNEST))
    rules = rules._replace(noise=max(noise, LEAST_NOISE * float(np.median(finest.radii))))
    grow_regions(finest, own := labels[finest.rows], regions, rules)
    labels[finest.rows] = compete(finest, own, regions)
    while np.mean(labels[finest.rows] == FREE) > WORTH_SEARCHING and (level := next(levels, None)):
        known, typical = len(regions), _drop_scan_lines(labels, regions)
        rules = rules._replace(noise=max(rules.noise, SHARE_OF_TYPICAL * typical))
        grow_regions(level, own := labels[level.rows], regions, rules)
        if len(regions) > known:
            free = finest.rows[labels[finest.rows] == FREE]
            labels[free] = spread(level, own, regions, points[free])
    labels[finest.rows] = _with_narrow_faces(finest, labels[finest.rows], regions, rules)
    _drop_scan_lines(labels, regions)
    own = _settle(finest, labels[finest.rows], regions, rules, connected)
    is_left = np.ones(len(points), bool)
    labels[finest.rows], is_left[finest.rows] = own, False
    labels[is_left] = spread(finest, own, regions, points.compress(is_left, axis=0))
    groups = [
        pair for pair in zip(regions, members_of(labels, len(regions)), strict=True) if len(pair[1]) >= FEWEST_MEMBERS
    ]
    for region, members in groups:
        region.shape = refit(region.shape, points[spread_out(members, MOST_FITTED)], 2)[0]
    return [(region, own) for region, own in groups if not is_volume(searched, tree, region, points[spread_out(own)])]


def _with_narrow_faces(finest: Level, labels: np.ndarray, regions: list[Region], rules: Rules) -> np.ndarray:
    """Grow regions among the free points beside others. Only there has a rim or a chamfer flat neighbourhoods."""
    free = np.flatnonzero(labels == FREE)
    if len(free := free[labels[finest.graph[free]].max(axis=1) != FREE]) < 2 * FEWEST_MEMBERS:
        return labels
    level, known = level_of(free, build_tree(finest.points[free])), len(regions)
    grow_regions(level, own := labels[level.rows], regions, rules._replace(allows_ribbons=True))
    grown = labels.copy()
    for label, members in enumerate(members_of(own, len(regions))[known:], known):
        if _is_between_faces(finest, labels, regions, regions[label], spread_out(rows := level.rows[members])):
            grown[rows] = label
    return compete(finest, grown, regions)


def _is_between_faces(level: Level, labels: np.ndarray, regions: list[Region], own: Region, rows: np.ndarray) -> bool:
    """Say whether most of these points are beside a region that they meet at an angle, unlike its noise or clutter."""
    beside, points, folded = labels[level.graph[rows]].max(axis=1), level.points[rows], 0
    for label in np.unique(beside[beside != FREE]):
        normals = [measure(region.shape, points[beside == label])[1] for region in (own, regions[label])]
        folded += int(np.count_nonzero(np.abs(np.einsum("ij,ij->i", *normals)) < SMOOTH))
    return folded > BORDERING * len(rows)


def _drop_scan_lines(labels: np.ndarray, regions: list[Region]) -> float:
    """Free the small regions that are too thin to be measured surfaces, and return the typical member's sigma.

    The rays of one sweep lie exactly in a plane through the scanner, whatever they hit.
    """
    if not len(held := labels[labels != FREE]):
        return 0.0
    sigmas = np.array([each.sigma for each in regions])
    typical = float(np.median(sigmas[held]))
    is_line = (sigmas < TOO_THIN * typical) & (np.bincount(held, minlength=len(regions)) < SMALL_REGION)
    labels[np.append(is_line, False)[labels]] = FREE
    return typical


def _settle(level: Level, labels: np.ndarray, regions: list[Region], rules: Rules, connected: bool) -> np.ndarray:
    for turn in range(SETTLING_ROUNDS):
        merger = Merger(level, labels, regions, rules)
        merger.join_neighbours(labels)
        labels = merger.relabel(labels)
        if turn == SETTLING_ROUNDS - 1:
            if not rules.sigma:
                split_layers(level, labels, regions)
            if not connected:
                (merger := Merger(level, labels, regions, rules)).join_distant()
                labels = merger.relabel(labels)
        for _ in range(BORDER_STEPS):
            labels = compete(level, labels, regions)
        for region, members in zip(regions, members_of(labels, len(regions)), strict=True):
            if len(members) < FEWEST_MEMBERS:
                labels[members] = FREE
                continue
            region.shape, sigma = refit(region.shape, level.points[spread_out(members)], 3)
            region.sigma = rules.sigma or max(
                min(sigma, MOST_SWELLING * region.sigma), LEAST_SIGMA * level.radii[members[0]]
            )
    return compete(level, labels, regions)
