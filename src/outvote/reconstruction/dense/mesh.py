"""A triangle mesh, its connectivity, and its normals."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F64_2D, I32_1D, I32_2D
from outvote.numerics.triples import Vector, along, cross, minus, row_of, set_row


class Mesh(NamedTuple):
    """Faces are anticlockwise from the front."""

    vertices: F32_2D
    faces: I32_2D
    sides: F32_1D  # for each vertex, the side of the leaf that it came from: the scale of its detail and its noise

    def keeping(self, faces: np.ndarray | slice) -> "Mesh":
        """Return the mesh of some faces, without the vertices that they do not use."""
        return self.part(faces)[0]

    def part(self, faces: np.ndarray | slice) -> tuple["Mesh", np.ndarray]:
        """Return the same, and the rows of its vertices in this mesh."""
        kept, used = self.faces[faces], np.zeros(len(self.vertices), bool)
        used[kept] = True
        rows, numbers = np.flatnonzero(used), np.empty(len(used), np.int32)
        numbers[rows] = np.arange(len(rows), dtype=np.int32)
        return Mesh(self.vertices[rows], numbers[kept], self.sides[rows]), rows


class Stars(NamedTuple):
    """The faces around vertex v are `faces[starts[v] : starts[v + 1]]`."""

    starts: I32_1D
    faces: I32_1D

    @classmethod
    def of(cls, mesh: Mesh) -> "Stars":
        stars = cls(np.zeros(len(mesh.vertices) + 2, np.int32), np.empty(mesh.faces.size, np.int32))
        _sort_by_vertex(mesh.faces.reshape(-1), stars)
        return stars


@kernel
def _sort_by_vertex(corners: I32_1D, stars: Stars) -> None:
    for vertex in corners:
        stars.starts[vertex + 2] += 1
    for vertex in range(2, len(stars.starts)):
        stars.starts[vertex] += stars.starts[vertex - 1]
    for corner, vertex in enumerate(corners):
        stars.faces[stars.starts[vertex + 1]] = corner // 3
        stars.starts[vertex + 1] += 1


@subkernel
def star(stars: Stars, vertex: int) -> slice:
    return slice(stars.starts[vertex], stars.starts[vertex + 1])


@subkernel
def others(faces: np.ndarray, face: int, vertex: int) -> tuple[int, int]:
    """Return the two vertices that follow one in a face."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    return (b, c) if a == vertex else (c, a) if b == vertex else (a, b)


@subkernel
def area_normal(vertices: np.ndarray, a: int, b: int, c: int) -> Vector:
    """Return a triangle's normal, as long as twice its area."""
    first = row_of(vertices, a)
    return cross(minus(row_of(vertices, b), first), minus(row_of(vertices, c), first))


def adjacent_faces(mesh: Mesh) -> np.ndarray:
    """Return for each face the one across the edge from each of its vertices to the next, or -1 at a border."""
    adjacent = np.full(mesh.faces.shape, -1, np.int32)
    _find_adjacent(mesh.faces, Stars.of(mesh), adjacent)
    return adjacent


@kernel
def _find_adjacent(faces: I32_2D, stars: Stars, adjacent: I32_2D) -> None:
    for face in range(len(faces)):
        for place in range(3):
            start, end = faces[face, place], faces[face, (place + 1) % 3]
            for other in stars.faces[star(stars, end)]:
                if others(faces, other, end)[0] == start:
                    adjacent[face, place] = other


def vertex_normals(mesh: Mesh) -> np.ndarray:
    """Return unit normals: the means of the faces around, by their areas."""
    sums = np.zeros(mesh.vertices.shape)
    _add_normals(mesh, sums)
    sums[~sums.any(axis=1)] = 0, 1, 0
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


@kernel
def _add_normals(mesh: Mesh, sums: F64_2D) -> None:
    for a, b, c in mesh.faces:
        normal = area_normal(mesh.vertices, a, b, c)
        for vertex in (a, b, c):
            set_row(sums, vertex, along(row_of(sums, vertex), normal, 1.0))


@kernel
def relax(faces: I32_2D, stars: Stars, values: F32_2D, share: float, relaxed: F32_2D) -> None:
    """Move each vertex's three `values` by a share of the way to the mean of its neighbours'."""
    for vertex in range(len(values)):
        here, pull, around = row_of(values, vertex), (0.0, 0.0, 0.0), stars.faces[star(stars, vertex)]
        for face in around:
            for other in others(faces, face, vertex):
                pull = along(pull, minus(row_of(values, other), here), 0.5)
        set_row(relaxed, vertex, along(here, pull, share / max(len(around), 1)))
