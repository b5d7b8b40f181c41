"""Fewer triangles for the same surface, by half-edge collapses.

Each vertex has a tolerance of its own, since the scale of a scene's detail varies with its distance from the cameras.
The libraries for this take one for a whole mesh. Borders stay as they are, and no vertex moves.
"""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F32_1D, I32_2D
from outvote.numerics.triples import dot, minus, row_of, unit
from outvote.reconstruction.dense.mesh import Mesh, Stars, area_normal, others, star

MOST_NEIGHBOURS = 12  # of a vertex that is removed; more make slivers
LEAST_COSINE = 0.8  # of the angle by which a collapse may turn a face
LEAST_SHAPE = 0.15  # a new triangle's height over its longest side
LEAST_PROGRESS = 0.05  # of the faces: after a pass that removes fewer, another is not worth its time


def decimate(mesh: Mesh, tolerance: float, longest: float) -> np.ndarray:
    """Return fewer faces on the same vertices. The limits on the error and on an edge are in `sides`."""
    faces, errors, ring = (
        mesh.faces.copy(),
        np.zeros(len(mesh.vertices), np.float32),
        np.empty((MOST_NEIGHBOURS, 3), np.int32),
    )
    while True:
        mesh, before = mesh._replace(faces=faces), len(faces)
        _collapse_edges(mesh, Stars.of(mesh), tolerance, longest, errors, np.zeros(len(errors), bool), ring)
        faces = faces[faces[:, 0] >= 0]
        if len(faces) >= (1 - LEAST_PROGRESS) * before:
            return faces


@kernel
def _collapse_edges(
    mesh: Mesh, stars: Stars, tolerance: float, longest: float, errors: F32_1D, grown: BOOL_1D, room: I32_2D
) -> None:
    """Merge vertices into neighbours, and mark the faces that go with -1. One that has `grown` waits for new stars."""
    for vertex in range(len(errors)):
        ring = room[: 0 if grown[vertex] else _find_ring(mesh.faces, stars, vertex, room)]
        best, least = -1, (tolerance * mesh.sides[vertex]) ** 2 - np.float64(errors[vertex]) ** 2
        for target in ring[:, 1]:
            if not grown[target]:
                error = _squared_error(mesh.vertices, vertex, target, ring, least, longest * mesh.sides[vertex])
                if error < least and _stays_manifold(mesh.faces, stars, target, ring):
                    best, least = target, error
        if best < 0:
            continue
        for face, a, b in ring:
            mesh.faces[face, 0], mesh.faces[face, 1], mesh.faces[face, 2] = -1 if best in (a, b) else best, a, b
        # The errors of successive collapses have either sign, so their squares add up.
        errors[best], grown[best] = max(errors[best], math.sqrt(least + np.float64(errors[vertex]) ** 2)), True


@subkernel
def _find_ring(faces: np.ndarray, stars: Stars, vertex: int, ring: np.ndarray) -> int:
    """List the faces around a vertex, with their other vertices. Returns their number, or 0 if they form no disc."""
    count = 0
    for face in stars.faces[star(stars, vertex)]:
        if faces[face, 0] >= 0:
            if count == len(ring):
                return 0
            ring[count, 0], (ring[count, 1], ring[count, 2]) = face, others(faces, face, vertex)
            count += 1
    for place in range(count):
        successors = 0
        for other in range(count):
            successors += ring[other, 1] == ring[place, 2]
        if successors != 1:
            return 0
    return count


@subkernel
def _squared_error(
    vertices: np.ndarray, vertex: int, target: int, ring: np.ndarray, bound: float, longest: float
) -> float:
    """Return how far the vertex is from the planes of the faces that replace it; infinite if they are ill-shaped."""
    end, worst = row_of(vertices, target), 0.0
    step = minus(row_of(vertices, vertex), end)
    for _, a, b in ring:
        if target in (a, b):
            continue
        to_a, to_b = minus(row_of(vertices, a), end), minus(row_of(vertices, b), end)
        across = minus(to_a, to_b)
        new, side = area_normal(vertices, target, a, b), max(dot(to_a, to_a), dot(to_b, to_b), dot(across, across))
        worst = max(worst, dot(new, step) ** 2 / dot(new, new))
        if not (worst < bound and side < longest**2 and dot(new, new) > (LEAST_SHAPE * side) ** 2):
            return math.inf
        if not dot(unit(new), unit(area_normal(vertices, vertex, a, b))) > LEAST_COSINE:
            return math.inf
    return worst


@subkernel
def _stays_manifold(faces: np.ndarray, stars: Stars, target: int, ring: np.ndarray) -> bool:
    """Check the link condition: an edge's ends share no neighbours but the two on its sides."""
    shared = 0
    for neighbour in ring[:, 1]:
        for face in stars.faces[star(stars, target)]:
            if faces[face, 0] >= 0 and neighbour in others(faces, face, target):
                shared += 1
                break
    return shared == 2
