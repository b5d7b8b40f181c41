"""Mending a raw mesh: small components go, small holes are closed, and noise is smoothed."""

from collections.abc import Iterable

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_1D, F32_1D, F32_2D, I32_1D, I32_2D
from outvote.numerics.triples import dot, row_of
from outvote.reconstruction.dense.depth_maps import DepthMap, gap_behind
from outvote.reconstruction.dense.mesh import Mesh, Stars, adjacent_faces, area_normal, relax
from outvote.spatial.components import connected_components, flatten, unite

SMALLEST_COMPONENT = 300  # square leaves: a patch of some 60 pixels a side, which several maps seldom get wrong alike
LARGEST_HOLE = 60  # edges around it, which makes it about 50 pixels wide
OPEN_GAP = 2  # tolerances: a surface so far behind a hole shows that it is an opening
TAUBIN_STEPS = (0.5, -0.53) * 3  # shrinking and growing in turns (Taubin 1995), which removes noise and keeps shapes


def large_components(mesh: Mesh) -> np.ndarray:
    """Tell for each face whether it is part of more than a floating crumb. The largest component always is."""
    roots, areas = np.arange(len(mesh.faces), dtype=np.int32), np.zeros(len(mesh.faces), np.float32)
    _measure_components(mesh, adjacent_faces(mesh), roots, areas)
    return areas[roots] >= min(SMALLEST_COMPONENT, areas.max(initial=0))


@kernel
def _measure_components(mesh: Mesh, adjacent: I32_2D, roots: I32_1D, areas: F32_1D) -> None:
    for face in range(len(roots)):
        for other in adjacent[face]:
            if other > face:
                unite(roots, face, other)
    flatten(roots)
    for face, (a, b, c) in enumerate(mesh.faces):
        normal = area_normal(mesh.vertices, a, b, c)
        areas[roots[face]] += np.sqrt(dot(normal, normal)) / 2 / np.float64(mesh.sides[a]) ** 2


def with_holes_closed(mesh: Mesh, maps: Iterable[DepthMap]) -> Mesh:
    """Return the mesh with a fan of triangles over each small hole that no map sees through."""
    faces, places = np.nonzero(adjacent_faces(mesh) < 0)
    starts, ends = mesh.faces[faces, places], mesh.faces[faces, (places + 1) % 3]
    _, holes, lengths = np.unique(
        connected_components(len(mesh.vertices), starts, ends)[starts], return_inverse=True, return_counts=True
    )

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(holes, values, len(lengths)) / lengths

    middles = np.column_stack([means(values) for values in mesh.vertices[starts].T]).astype(np.float32)
    # A fan would fold over in a crooked hole, and meet itself in one whose border touches itself.
    spokes = [mesh.vertices[corners] - middles[holes] for corners in (ends, starts)]
    normals = np.cross(*spokes)
    flatness = np.linalg.norm([means(values) for values in normals.T], axis=0) / means(np.linalg.norm(normals, axis=1))
    closed = (lengths <= LARGEST_HOLE) & (flatness > 0.6) & (means(np.bincount(starts)[starts] > 1) == 0)
    for depths in maps:
        _keep_open(depths, middles, closed)
    fans = np.column_stack([ends, starts, (len(mesh.vertices) - 1 + np.cumsum(closed))[holes]])[closed[holes]]
    additions = middles[closed], fans, means(mesh.sides[starts])[closed]
    return Mesh(*(np.concatenate([old, new], dtype=old.dtype) for old, new in zip(mesh, additions, strict=True)))


@kernel
def _keep_open(depths: DepthMap, middles: F32_2D, closed: BOOL_1D) -> None:
    for hole in range(len(closed)):
        if closed[hole] and gap_behind(depths, row_of(middles, hole))[0] > OPEN_GAP:
            closed[hole] = False


def smoothed(mesh: Mesh) -> Mesh:
    """Return the mesh with less noise, and with the slivers of marching cubes evened out."""
    stars, vertices, spare = Stars.of(mesh), mesh.vertices.copy(), np.empty_like(mesh.vertices)
    for share in TAUBIN_STEPS:
        relax(mesh.faces, stars, vertices, share, spare)
        vertices, spare = spare, vertices
    return mesh._replace(vertices=vertices)
