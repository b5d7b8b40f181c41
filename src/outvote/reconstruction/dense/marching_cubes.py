"""The surface of a distance function on an octree, by dual marching cubes (Schaefer and Warren 2004).

The centres of the eight leaves around each corner of the tree form a cube. Where leaves differ in size, some of its
corners coincide. These cubes fill space, so the surface has no cracks between levels.
"""

import itertools
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, I32_1D, I32_2D, I64_1D, I64_2D
from outvote.numerics.triples import along, minus, set_row
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.dense.octree import MOST_LEVELS, Octree, cell_center

END = 0.02  # of a cube's edge. A vertex stays so far from its ends, so that no two coincide.
LOW, HIGH, BOTH = range(3)  # the halves of a cell that a smaller cube takes along one axis


def _triangles(case: int) -> list[list[tuple[int, int]]]:
    """Return the triangles of a cube whose corners with a bit in `case` are inside, as the edges that they cut."""
    following = {}
    for axis, side in itertools.product(range(3), range(2)):
        u, v = 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        ring = [side << axis | corner for corner in ((0, u, u | v, v) if side else (0, v, u | v, u))]
        inside = [case >> corner & 1 for corner in ring]
        # Each run of inside corners is cut off by itself. The cube across the face does the same, so no crack opens.
        for first in (place for place in range(4) if inside[place] and not inside[place - 1]):
            last = next(place for place in range(first - 4, first) if not inside[place + 1])
            following[ring[first], ring[first - 1]] = ring[last], ring[last + 1]
    triangles = []
    while following:
        loop = [min(following)]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        triangles += [[loop[0], *pair] for pair in itertools.pairwise(loop[1:])]
    return triangles


def _table() -> np.ndarray:
    """Return the inside and the outside corner by case, triangle and vertex. After a case's last triangle comes -1."""
    table = np.full((256, 6, 3, 2), -1, np.int8)
    for case in range(1, 255):
        triangles = _triangles(case)
        table[case, : len(triangles)] = triangles
    return table


CASES = _table()


class Output(NamedTuple):
    """The mesh so far. Each vertex lies between two leaves, and is listed under the one that is inside."""

    mesh: Mesh
    counts: I64_1D  # vertices, counted from 1, and faces
    latest: I32_1D  # for each leaf, its latest vertex
    links: I32_2D  # for each vertex, its outside leaf, and the vertex before it in the list


def extract_surface(tree: Octree, distances: np.ndarray) -> Mesh:
    """Return the surface on which `distances` are 0, facing the positive side. Where they are NaN it is open."""
    room = len(distances) // 2
    while True:
        mesh = Mesh(np.empty((room, 3), np.float32), np.empty((2 * room, 3), np.int32), np.empty(room, np.float32))
        out = Output(mesh, np.array([1, 0]), np.zeros(len(distances), np.int32), np.empty((room, 2), np.int32))
        if _march(tree, distances, np.empty((27 * (MOST_LEVELS + 2), 9), np.int64), out):
            vertices, faces = out.counts
            np.subtract(mesh.faces[:faces], 1, out=mesh.faces[:faces])
            return Mesh(mesh.vertices[1:vertices], mesh.faces[:faces], mesh.sides[1:vertices])
        room *= 4


@kernel
def _march(tree: Octree, distances: F32_1D, stack: I64_2D, out: Output) -> bool:
    """Visit every cube, and return whether the output had room.

    An entry of the stack is eight cells, and then the bits of the axes along which they differ. So it stands for one
    cell, a face between two, an edge between four, or a corner. The first, of cells -1, is the root.
    """
    stack[0, :8], stack[0, 8], top = -1, 0, 1
    while top:
        top -= 1
        entry = stack[top]
        cells, apart = (entry[0], entry[1], entry[2], entry[3], entry[4], entry[5], entry[6], entry[7]), entry[8]
        split = unknown = False
        for cell in cells:
            if cell < 0 or tree.children[cell]:
                split = True
            else:
                unknown |= np.isnan(distances[cell])
        if split and not unknown:
            top = _push_parts(tree, cells, apart, stack, top)
        elif apart == 7 and not unknown:
            if out.counts[0] + 12 > len(out.links) or out.counts[1] + 5 > len(out.mesh.faces):
                return False
            _triangulate(tree, distances, cells, out)
    return True


@subkernel
def _push_parts(tree: Octree, cells: tuple[int, ...], apart: int, stack: np.ndarray, top: int) -> int:
    """Push the cells, faces, edges and corners of the next level that lie within an entry."""
    for x in range(BOTH * (apart & 1), 3):
        for y in range(BOTH * (apart >> 1 & 1), 3):
            for z in range(BOTH * (apart >> 2), 3):
                high = (x == HIGH) | (y == HIGH) << 1 | (z == HIGH) << 2
                both = (x == BOTH) | (y == BOTH) << 1 | (z == BOTH) << 2
                for corner in range(8):
                    cell = cells[corner]
                    block = tree.children[cell] if cell >= 0 else 0
                    # Cells that are apart give the children that face each other.
                    stack[top, corner] = 8 * block + (high | (corner ^ apart) & both) if block or cell < 0 else cell
                stack[top, 8], top = both, top + 1
    return top


@subkernel
def _triangulate(tree: Octree, distances: np.ndarray, cells: tuple[int, ...], out: Output) -> None:
    case = 0
    for corner in range(8):
        case |= (distances[cells[corner]] < 0) << corner
    for triangle in CASES[case]:
        if triangle[0, 0] < 0:
            break
        face = out.mesh.faces[out.counts[1]]
        for place in range(3):
            face[place] = _vertex(tree, distances, cells[triangle[place, 0]], cells[triangle[place, 1]], out)
        out.counts[1] += face[0] != face[1] and face[1] != face[2] and face[2] != face[0]


@subkernel
def _vertex(tree: Octree, distances: np.ndarray, inside: int, outside: int, out: Output) -> int:
    vertex = out.latest[inside]
    while vertex and out.links[vertex, 0] != outside:
        vertex = out.links[vertex, 1]
    if not vertex:
        vertex, start = out.counts[0], cell_center(tree, inside)
        share = min(max(distances[inside] / (distances[inside] - distances[outside]), END), 1 - END)
        set_row(out.mesh.vertices, vertex, along(start, minus(cell_center(tree, outside), start), share))
        out.mesh.sides[vertex] = min(tree.cubes[inside >> 3, 3], tree.cubes[outside >> 3, 3])
        out.links[vertex, 0], out.links[vertex, 1] = outside, out.latest[inside]
        out.latest[inside], out.counts[0] = vertex, vertex + 1
    return vertex
