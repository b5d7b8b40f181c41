"""Depth for plain walls and floors, from planes fitted to what was measured in and around them.

A plain region's outline is no evidence by itself: that of the sky, or of a doorway, lies on a plane too. Nor are depths
inside it, which semi-global matching carries in from the outline. So the photos must show the region's faint texture
alike at those depths, or something such as a poster must hang on the plane, with the region all around it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from outvote.fitting.fit import fit
from outvote.imaging.pyramids import reduce
from outvote.imaging.sampling import sample
from outvote.imaging.smoothing import blur
from outvote.models.flats.plane import Plane
from outvote.reconstruction.dense.depth_maps import DISPARITY_TOLERANCE, DepthMap, count_votes, doubled, halved
from outvote.reconstruction.dense.photo_consistency import Witnesses, correlates, some_pixels

# Lengths are in pixels of a halved depth map.
PLAIN_SLOPE = 3.0  # gray levels for each pixel, in any channel: more than noise and grain, and less than an edge
CLEAR_SLOPE = 2 * PLAIN_SLOPE  # which noise does not reach, even where it often passes the first
SMALLEST_REGION = 250  # pixels; repairing the mesh closes smaller holes
OUTLINE = 3  # pixels outside a region whose depths belong to its outline
INTERIOR = 3  # pixels inside it, beyond which a depth was not carried in from the outline
QUIET = 6  # pixels inside it, beyond which the outline leaves no trace in the faint texture
FEWEST_POINTS = 30  # of a plane: several matching windows, so that one chance match is not enough
MOST_PLANES = 3  # in a region, as in a corner of a room
MAJORITY = 0.7  # of the measured depths on a plane's part of the region, which must lie on it
MOST_CONTRADICTED = 0.1  # of a plane's pixels that other maps may see through
RELIEF = 3.0  # pixels: the Gaussian over which a surface's own departure from its plane is kept
EMPTY = 0.2  # of a region's interior. With fewer depths and no plane it may be sky, and loses those that it has.


class Region(NamedTuple):
    """Masks of a plain region, within a box of the image."""

    box: tuple[slice, slice]
    pixels: np.ndarray
    distances: np.ndarray  # from the outline: positive inside, and negative outside

    @property
    def is_wide(self) -> bool:
        """Whether enough of it is clear of the outline for its faint texture to be tested."""
        return bool(np.count_nonzero(self.distances > QUIET) >= SMALLEST_REGION)


def fill_planes(depths: DepthMap, image: np.ndarray, witnesses: Witnesses) -> np.ndarray:
    """Return the depths with planes on the plain regions that have evidence of one, and nothing on the empty ones."""
    half = halved(depths)
    disparities, filled = 1 / (half.depth * half.resolution), np.full_like(half.depth, np.nan)
    empty = np.zeros(filled.shape, bool)
    for region in _plain_regions(image):
        quiet = (region.distances > QUIET) & np.isfinite(disparities[region.box])
        if region.is_wide and not (
            quiet.sum() >= SMALLEST_REGION and correlates(witnesses, region.box, quiet, half.depth[region.box])
        ):
            disparities[region.box][region.pixels] = np.nan
            empty[region.box] |= region.pixels
        for part, plane in _planes(region, half, disparities[region.box], witnesses):
            np.copyto(filled[region.box], plane, where=part & np.isnan(filled[region.box]))
        interior = region.distances > (QUIET if region.is_wide else INTERIOR)
        known = np.isfinite(disparities[region.box][interior]) | np.isfinite(filled[region.box][interior])
        if known.sum() < EMPTY * len(known):
            empty[region.box] |= region.distances > -OUTLINE
    y, x = np.indices(depths.depth.shape, np.float32) / 2
    planes = 1 / (sample(filled, x, y, cliff=2.0) * half.resolution)
    return np.where(planes > 0, planes, np.where(doubled(empty, planes.shape), np.nan, depths.depth))


def _plain_regions(image: np.ndarray) -> Iterator[Region]:
    half, squares = reduce(image, 2), np.float32(0)
    for channel in range(3):
        down, across = np.gradient(blur(half[..., channel], 1.0))
        squares = np.maximum(squares, down**2 + across**2)
    # Strong noise leaves specks, which would pass for marks on a wall. A real mark is larger or clearer.
    marks, _ = ndimage.label(squares >= PLAIN_SLOPE**2)
    is_speck = np.bincount(marks.ravel()) < FEWEST_POINTS
    is_speck[marks[squares >= CLEAR_SLOPE**2]], is_speck[0] = False, True
    plain = is_speck[marks]
    # An opening cuts the thin bridges by which a region would leak through a gap in its outline.
    labels, _ = ndimage.label(ndimage.binary_dilation(ndimage.binary_erosion(plain, border_value=1)))
    sizes = np.bincount(labels.ravel())
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        if sizes[label] >= SMALLEST_REGION:
            top, left = max(rows.start - OUTLINE, 0), max(columns.start - OUTLINE, 0)
            box = np.s_[top : rows.stop + OUTLINE, left : columns.stop + OUTLINE]
            pixels = labels[box] == label
            inside, outside = (ndimage.distance_transform_cdt(mask) for mask in (pixels, ~pixels))
            yield Region(box, pixels, np.where(inside < 0, max(pixels.shape), inside - outside))


def _planes(
    region: Region, half: DepthMap, disparities: np.ndarray, witnesses: Witnesses
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the part of the region that each plane covers, and its disparities. In those, a plane is still a plane."""
    u, v = (each[region.box] * half.projector.focal for each in half.slopes)
    near, interior = region.distances >= -OUTLINE, region.distances > INTERIOR
    measured = near & np.isfinite(disparities + u)
    left = measured.copy()
    for _ in range(MOST_PLANES):
        rows = some_pixels(left & interior if np.count_nonzero(left & interior) >= FEWEST_POINTS else left)
        if len(rows[0]) < FEWEST_POINTS:
            return
        found = fit(Plane, np.column_stack([u[rows], v[rows], disparities[rows]]), threshold=DISPARITY_TOLERANCE)
        if found.model is None or not found or abs(found.model.normal[2]) < 0.5:
            return
        (a, b, c), offset = found.model.normal.tolist(), float(found.model.offset)
        plane = -(a * u + b * v + offset) / c
        on = measured & (abs(disparities - plane) < DISPARITY_TOLERANCE)
        if np.count_nonzero(on & left) < FEWEST_POINTS:
            return
        left &= ~on
        part = _hull(on) & (region.distances > -OUTLINE) & (plane > 0)
        inner, inner_on = np.count_nonzero(part & interior & measured), np.count_nonzero(part & interior & on)
        if inner >= FEWEST_POINTS and inner_on < MAJORITY * inner:
            continue
        quiet, unmeasured = part & (region.distances > QUIET), bool(inner < FEWEST_POINTS)
        if quiet.sum() >= SMALLEST_REGION:
            depths = 1 / (np.where(quiet, plane, 1) * half.resolution)
            supported = correlates(witnesses, region.box, quiet, depths, better_than_far=unmeasured)
        else:  # in a wide region, such a part is only the fringe of its outline
            supported = not unmeasured and not region.is_wide
        supported = supported or _surrounds(region, on, measured)
        # Outside the region, and where something else was measured, the plane only fills holes.
        part &= ~measured | (on & region.pixels)
        if supported and not _is_seen_through(region, part & ~measured, plane, half, witnesses):
            relief = blur(np.where(on, disparities - plane, 0), RELIEF) / (blur(on, RELIEF) + 0.05)
            yield part, plane + relief


def _hull(mask: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(mask.any(axis=1))
    firsts, lasts = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.concatenate([firsts, lasts, firsts]), np.concatenate([rows, rows, rows + 0.5])])
    canvas = Image.new("1", mask.shape[::-1])
    ImageDraw.Draw(canvas).polygon(ends[ConvexHull(ends, qhull_options="QJ").vertices].ravel().tolist(), 1)
    return np.array(canvas)


def _surrounds(region: Region, on: np.ndarray, measured: np.ndarray) -> bool:
    """Tell whether the things that have the region all around them lie on the plane."""
    labels, _ = ndimage.label(~region.pixels, np.ones((3, 3)))
    islands = ~region.pixels & ~np.isin(labels, np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]))
    return bool((islands & on).sum() >= max(FEWEST_POINTS, MAJORITY * (islands & measured).sum()))


def _is_seen_through(region: Region, part: np.ndarray, plane: np.ndarray, half: DepthMap, witnesses: Witnesses) -> bool:
    rows = some_pixels(part)
    depth = 1 / (plane[rows][None] * np.float32(half.resolution))
    points = half._replace(slopes=np.array([[each[region.box][rows]] for each in half.slopes]), depth=depth)
    agreeing, contradicting = count_votes(points, np.zeros(depth.shape, np.uint8), witnesses.neighbours)
    return bool(np.count_nonzero(contradicting > agreeing) > MOST_CONTRADICTED * depth.size)
