"""A texture atlas: the parts of one photo that some faces use, at its own resolution, packed into a rectangle."""

import math

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

BLOCK = 16  # pixels. Charts are whole blocks of JPEG, so that none bleeds into the next.
PADDING = 4  # pixels around the faces, for filtering

Box = tuple[int, int, int, int]  # left, top, right and bottom, in blocks


def make_atlas(
    photo: np.ndarray, gains: np.ndarray, offsets: np.ndarray, pixels: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the texture and the uv of vertices at these `pixels`. `offsets` is a small image that spans the photo."""
    charts, boxes = _find_charts(pixels[faces], photo.shape)
    corners, (width, height) = _pack(boxes)
    whole = (*np.min(boxes, axis=0)[:2], *np.max(boxes, axis=0)[2:])
    if (whole[2] - whole[0]) * (whole[3] - whole[1]) <= width * height:
        charts, boxes = np.ones_like(charts), [whole]
        corners, (width, height) = _pack(boxes)
    # Mid-gray stands for no offset, since the addition takes bytes.
    field = Image.fromarray(np.clip(offsets + 128.5, 0, 255).astype(np.uint8))
    levels = np.clip(np.outer(gains, np.arange(256)) + 0.5, 0, 255).astype(int).ravel().tolist()
    atlas, zoom = np.zeros((height * BLOCK, width * BLOCK, 3), np.uint8), np.divide(field.size, photo.shape[1::-1])
    for box, (x, y) in zip(boxes, corners * BLOCK, strict=True):
        left, top, right, bottom = np.multiply(box, BLOCK)
        chart = Image.fromarray(photo[top:bottom, left:right]).point(levels)
        span = np.minimum(np.array([[left, top], [left + chart.width, top + chart.height]]) * zoom, field.size)
        shift = field.resize(chart.size, Image.Resampling.BILINEAR, tuple(span.ravel()))
        beyond = (0, bottom - top - chart.height), (0, right - left - chart.width), (0, 0)
        atlas[y : y + bottom - top, x : x + right - left] = np.pad(
            np.asarray(ImageChops.add(chart, shift, 1, -128)), beyond, "edge"
        )
    columns, rows = (pixels // BLOCK).astype(int).T
    places = pixels + 0.5 + BLOCK * (corners - np.array(boxes)[:, :2])[charts[rows, columns] - 1]
    return atlas, (places / atlas.shape[1::-1] * (1, -1) + (0, 1)).astype(np.float32)


def _find_charts(triangles: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, list[Box]]:
    """Return the blocks' labels, from 1 for each connected group that the triangles touch, and the groups' boxes."""
    rows, columns = (-(-side // BLOCK) for side in shape[:2])
    left, top = (np.maximum(triangles.min(axis=1) - PADDING, 0) // BLOCK).astype(int).T
    right, bottom = np.minimum((triangles.max(axis=1) + PADDING) // BLOCK + 1, (columns, rows)).astype(int).T
    changes = np.zeros((rows + 1, columns + 1), int)
    for y, x, sign in (top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1):
        np.add.at(changes, (y, x), sign)
    charts, _ = ndimage.label(changes.cumsum(axis=0).cumsum(axis=1) > 0)
    return charts, [(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(charts)]


def _pack(boxes: list[Box]) -> tuple[np.ndarray, tuple[int, int]]:
    """Return each box's corner and the size of all. The tallest comes first, and each goes as high up as it fits."""
    sizes = np.array(boxes)[:, 2:] - np.array(boxes)[:, :2]
    skyline = np.zeros(max(sizes[:, 0].max(), math.isqrt(sizes.prod(axis=1).sum()) * (len(boxes) > 1)), int)
    corners = np.zeros_like(sizes)
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        width, height = sizes[index]
        tops = np.lib.stride_tricks.sliding_window_view(skyline, width).max(axis=1)
        corners[index] = x, y = tops.argmin(), tops.min()
        skyline[x : x + width] = y + height
    return corners, (int((corners + sizes)[:, 0].max()), int(skyline.max()))
