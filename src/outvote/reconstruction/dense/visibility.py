"""Which faces a view sees, by a z-buffer, and how well."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D, I32_2D
from outvote.numerics.triples import dot, minus, row_of, set_row, unit
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.dense.projection import Projector, project

BUFFER_STEP = 2  # pixels of a depth map for each of the z-buffer, which is still finer than the mesh
SLACK = 3.0  # leaves by which a vertex may lie behind the z-buffer, as on a slope
# Within this share of the image's width a view counts less, for its blur and vignetting, and so that seams avoid it.
RIM = 0.08
OUTLINE = 5  # pixels by which the mesh's outline of an object can miss the photo's
BESIDE_OUTLINE = 0.2  # the worth of a view there, which may show the object in place of what lies behind it


class Sight(NamedTuple):
    """The faces that a view sees."""

    faces: np.ndarray
    qualities: np.ndarray  # the logarithm of how many pixels of the photo a unit of the surface covers
    vertices: np.ndarray  # that it sees, in order
    pixels: np.ndarray  # of those vertices
    middles: np.ndarray  # the pixels of the faces' middles


def sight_of(mesh: Mesh, normals: np.ndarray, view: Projector, zoom: float) -> Sight:
    """Return what a view sees. Its photo is `zoom` times larger than it."""
    seen, qualities = np.empty_like(mesh.vertices), np.empty(len(mesh.vertices), np.float32)
    nearness = np.zeros([side // BUFFER_STEP + 2 for side in view.size[::-1]], np.float32)
    _rasterize(mesh, view, seen, nearness)
    _rate_vertices(mesh, normals, view, seen, nearness, qualities)
    faces = np.empty(len(mesh.faces), np.int32)
    faces = faces[: _list_visible(mesh.faces, seen, nearness, mesh.sides, qualities, faces)].copy()
    vertices = np.flatnonzero(qualities > -np.inf)
    corners = mesh.faces[faces].T
    face_qualities = qualities[corners].mean(axis=0) + np.float32(2 * math.log(zoom))
    return Sight(faces, face_qualities, vertices, seen[vertices, :2], seen[corners, :2].mean(axis=0))


@kernel
def _rasterize(mesh: Mesh, view: Projector, seen: F32_2D, nearness: F32_2D) -> None:
    """Project the vertices, and give each pixel the largest inverse depth of the faces over it."""
    for vertex in range(len(seen)):
        set_row(seen, vertex, project(view, row_of(mesh.vertices, vertex)))
    for a, b, c in mesh.faces:
        if not seen[a, 2] + seen[b, 2] + seen[c, 2] > 0:
            continue
        p, q, r = row_of(seen, a), row_of(seen, b), row_of(seen, c)
        scale = 1 / _turn(p, q, r[0], r[1])
        left, right = math.ceil(min(p[0], q[0], r[0]) / BUFFER_STEP), int(max(p[0], q[0], r[0]) / BUFFER_STEP)
        for row in range(math.ceil(min(p[1], q[1], r[1]) / BUFFER_STEP), int(max(p[1], q[1], r[1]) / BUFFER_STEP) + 1):
            for column in range(left, right + 1):
                x, y = BUFFER_STEP * column, BUFFER_STEP * row
                u, v = _turn(q, r, x, y) * scale, _turn(r, p, x, y) * scale
                if u >= 0 and v >= 0 and u + v <= 1:
                    nearness[row, column] = max(nearness[row, column], u / p[2] + v / q[2] + (1 - u - v) / r[2])


@subkernel
def _turn(p: tuple[float, ...], q: tuple[float, ...], x: float, y: float) -> float:
    """Return twice the signed area of the triangle from p over q to (x, y)."""
    return (q[0] - p[0]) * (y - p[1]) - (q[1] - p[1]) * (x - p[0])


@subkernel
def _is_hidden(nearness: np.ndarray, x: float, y: float, depth: float, side: float) -> bool:
    return nearness[int(y / BUFFER_STEP + 0.5), int(x / BUFFER_STEP + 0.5)] * (depth - SLACK * side) > 1


@kernel
def _rate_vertices(
    mesh: Mesh, normals: F32_2D, view: Projector, seen: F32_2D, nearness: F32_2D, qualities: F32_1D
) -> None:
    width, height = view.size
    for vertex in range(len(seen)):
        (x, y, depth), qualities[vertex] = row_of(seen, vertex), -np.inf
        if depth > 0 and not _is_hidden(nearness, x, y, depth, mesh.sides[vertex]):
            cosine = dot(row_of(normals, vertex), unit(minus(view.center, row_of(mesh.vertices, vertex))))
            inside = min((min(x, y, width - x, height - y) + 1) / (RIM * width), 1)
            for right, down in (OUTLINE, 0), (-OUTLINE, 0), (0, OUTLINE), (0, -OUTLINE):
                beside = min(max(x + right, 0), width - 1), min(max(y + down, 0), height - 1)
                inside *= BESIDE_OUTLINE if _is_hidden(nearness, *beside, depth, OUTLINE * mesh.sides[vertex]) else 1
            qualities[vertex] = math.log(max(cosine, 0.01) * inside * (view.focal / depth) ** 2)


@kernel
def _list_visible(
    faces: I32_2D, seen: F32_2D, nearness: F32_2D, sides: F32_1D, qualities: F32_1D, visible: I32_1D
) -> int:
    """List the faces that turn their front to the view, and whose corners and middle are not hidden."""
    count = 0
    for face, (a, b, c) in enumerate(faces):
        if qualities[a] + qualities[b] + qualities[c] > -np.inf:
            p, q, r = row_of(seen, a), row_of(seen, b), row_of(seen, c)
            x, y, depth = (p[0] + q[0] + r[0]) / 3, (p[1] + q[1] + r[1]) / 3, min(p[2], q[2], r[2])
            visible[count] = face
            count += _turn(p, q, r[0], r[1]) < 0 and not _is_hidden(nearness, x, y, depth, sides[a])
    return count
