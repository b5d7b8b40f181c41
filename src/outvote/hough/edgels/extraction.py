"""From an image, an edge map or a list of points to the edge points that vote."""

import math
from typing import Any

import numpy as np

from outvote.hough.edgels.points import SHARP_LEVEL, Edges, Picture, check
from outvote.hough.edgels.suppression import (
    BLOCK,
    COLUMNS,
    STRENGTH,
    X,
    Y,
    drop_ringing,
    interpolate_edges,
    rows_for,
    trace_maxima,
)
from outvote.hough.edgels.threshold import Threshold, automatic_threshold
from outvote.imaging.contrast import LARGEST_READING, full_range
from outvote.imaging.gray import as_channels, as_halved_planes, as_numbers, as_planes

# Points that span this much are taken to be in pixels, since images are of such sizes.
PIXEL_EXTENTS = (32, 8192)
# Pixels, to which other points are scaled: a band is then a two-hundredth of their extent.
USUAL_EXTENT = 512
# Coordinates beyond this count as missing, like infinite ones, since their squares would overflow.
FARTHEST = 1e150
# Pixels along the shorter side of an image for which halving saves time that matters.
HALVED_SIDE = 1800
# Strips of such an image, and the rows of each, in which its blur is measured: a few hundredths of it.
STRIPS, STRIP_ROWS = 5, 16


def edges(image: Any, *, threshold: float | None = None) -> Edges:
    """Find the edge points of an image.

    Args:
        image: A grey (height, width) or colour (height, width, channels) image of any real dtype, a boolean
            edge map, or points as an (n, 2) array of x and y.
        threshold: The least gradient, in levels per pixel. By default, just above the image's noise.
    """
    if threshold is not None and not 0 <= threshold < math.inf:
        raise ValueError(f"threshold must be zero or more, not {threshold}.")
    found = as_edges(image, threshold)
    if found is not image and found._picture and np.may_share_memory(found._picture.planes, image):
        # The caller may fill the same array with the next frame.
        vars(found)["_picture"] = found._picture._replace(planes=found._picture.planes.copy())
    return found


def as_edges(image: Any, threshold: float | None = None, spacing: int = 1, may_halve: bool = False) -> Edges:
    """Do what `edges` does, without a copy of the image.

    One point in `spacing` is kept along an image's edges. With `may_halve`, a large one that has no fine detail is
    taken at half its size.
    """
    if isinstance(image, Edges):
        check(image)
        return image
    array = as_numbers(image)
    if array.ndim == 2 and array.dtype == bool:
        rows, columns = np.divmod(np.flatnonzero(array), max(array.shape[1], 1))
        return Edges(_bare_table(columns, rows), (array.shape[0], array.shape[1]))
    if array.shape == (0,) or (array.ndim == 2 and array.shape[1] == 2):
        return _from_points(array.reshape(-1, 2).astype(float))
    is_large = may_halve and min(as_channels(array).shape[:2]) >= HALVED_SIDE
    zoom = 2 if is_large and _blur_of_strips(array) > SHARP_LEVEL else 1
    planes, level = as_halved_planes(array) if zoom == 2 else as_planes(array)
    quantum = (array.dtype.kind in "ui") / level
    return edges_of(Picture(planes, level, full_range(planes), quantum, threshold), spacing, zoom)


def _blur_of_strips(image: np.ndarray) -> float:
    """The median blur of the edges in some strips of an image."""
    blurs, tops = [], np.linspace(0, len(image), STRIPS + 2, dtype=int)[1:-1]
    strips = image[(tops[:, None] + np.arange(STRIP_ROWS)).ravel()]
    if strips.dtype.kind == "f" and not (abs(strips) < LARGEST_READING).any():
        return 0.0
    for strip in map(np.ascontiguousarray, np.split(as_planes(strips)[0], STRIPS, axis=1)):
        blurs.append(edges_of(Picture(strip, 1.0, full_range(strip), 0.0, None), 3).blur)
    return sorted(blurs)[STRIPS // 2]


def filled_as_image(image: Any) -> Any:
    """Turn a boolean silhouette into an image. Unlike an edge map's, most of its pixels have no false neighbour."""
    mask = None if isinstance(image, Edges) else as_numbers(image)
    if mask is None or mask.dtype != bool or mask.ndim != 2:
        return image
    inner = mask[1:-1, 1:-1] & mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
    return mask * np.uint8(255) if 2 * np.count_nonzero(inner) > np.count_nonzero(mask) else image


def edges_of(picture: Picture, spacing: int = 1, zoom: int = 1) -> Edges:
    """Trace the edges of a picture, each of whose pixels is `zoom` of the input's."""
    planes, level, contrast, quantum, given = picture
    (_, height, width), rows = planes.shape, rows_for(planes, spacing)
    threshold = automatic_threshold(rows, contrast, quantum)
    if given is not None:
        threshold = Threshold(given * zoom / level, threshold.noise, False)
    table = np.empty((height * width // (3 * spacing) + width, COLUMNS), np.float32)  # unwritten memory costs nothing
    count, row = 0, 1
    while True:
        added, row = trace_maxima(rows, threshold.least, spacing, row, table[count:])
        count += added
        if row == height:
            break
        table, full = np.empty((3 * len(table), COLUMNS), np.float32), table
        table[:count] = full[:count]
    blur = interpolate_edges(table[:count].ravel(), level, threshold.noise)
    if given is None:
        count = drop_ringing(table[:count], np.zeros((2, height // BLOCK + 3, width // BLOCK + 3), np.float32))
    least, origin = threshold.least * level if given is None else given * zoom, ((zoom - 1) / 2, (zoom - 1) / 2)
    found = Edges(table[:count], (height, width), least, origin, float(zoom), threshold.noisy, spacing, blur)
    vars(found).update(_noise=threshold.noise * level, _picture=picture)
    return found


def with_threshold(edges: Edges, threshold: float) -> Edges:
    """Trace the picture of some edges again, with a threshold in levels per pixel of theirs."""
    assert edges._picture
    return edges_of(edges._picture._replace(threshold=threshold / edges.unit), zoom=int(edges.unit))


def _from_points(points: np.ndarray) -> Edges:
    points = np.unique(points[(abs(points) < FARTHEST).all(axis=1)], axis=0)  # a repeat is no further evidence
    if not len(points):
        return Edges(_bare_table(*points.T), (1, 1))
    extent = float(np.ptp(points, axis=0).max())
    in_pixels = extent <= PIXEL_EXTENTS[1] and (extent >= PIXEL_EXTENTS[0] or (points == np.rint(points)).all())
    unit = 1.0 if in_pixels or extent < 1 / FARTHEST else extent / USUAL_EXTENT
    corner = points.min(axis=0)
    # Points that could be an image's keep its origin, and so their place in an accumulator.
    keeps_origin = corner.min() >= 0 and corner.max() <= min(4 * extent, PIXEL_EXTENTS[1] * unit)
    origin = np.zeros(2) if keeps_origin else np.floor(corner) if unit == 1 else corner
    x, y = ((points - origin) / unit).T
    return Edges(_bare_table(x, y), (int(y.max()) + 2, int(x.max()) + 2), None, (origin.item(0), origin.item(1)), unit)


def _bare_table(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    table = np.zeros((len(x), COLUMNS), np.float32)
    table[:, X], table[:, Y], table[:, STRENGTH] = x, y, 1
    return table
