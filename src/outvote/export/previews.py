"""A lighter copy of a large mesh, which a phone can show."""

import io
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from outvote.export.clustering import clustered
from outvote.reconstruction.dense.decimation import decimate
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.patch import Patch

MOST_FACES = 750_000  # which take about 16 MB of a page
MOST_TEXELS = 32_000_000  # which take about 12 MB of it, and with their mipmaps 170 MB of graphics memory
LONGEST_SIDE = 4096  # pixels of a texture that any device with WebGL 2 takes, in practice
TOLERANCES = 0.03, 0.1, 0.3  # of a patch's typical edge, tried in turn
LONGEST_EDGE = 8.0  # typical edges


def lightened(mesh: Sequence[Patch]) -> Iterator[Patch]:
    """Yield the patches with fewer faces and smaller textures, if there are too many. Seams stay closed."""
    if (share := MOST_FACES / max(_count_faces(mesh), 1)) < 1:
        mesh = [_decimated(patch, share * len(patch.faces)) for patch in mesh]
    if _count_faces(mesh) > MOST_FACES:
        mesh = clustered(mesh, MOST_FACES)
    photos = [Image.open(io.BytesIO(patch.jpeg)) for patch in mesh]
    zoom = math.sqrt(MOST_TEXELS / max(sum(math.prod(photo.size) for photo in photos), 1))
    for patch in mesh:
        photo, texture = photos.pop(0), None
        if (factor := min(zoom, LONGEST_SIDE / max(photo.size))) < 1:
            photo.thumbnail((math.ceil(photo.width * factor), math.ceil(photo.height * factor)))
            texture = np.asarray(photo)
        yield Patch(patch.vertices, patch.faces, patch.uv, texture, jpeg=patch.jpeg)


def _count_faces(mesh: Sequence[Patch]) -> int:
    return sum(len(patch.faces) for patch in mesh)


def _decimated(patch: Patch, most: float) -> Patch:
    """Remove faces where the surface is smooth, which keeps its shape and its borders."""
    vertices, faces = np.array(patch.vertices, np.float32, order="C"), np.array(patch.faces, np.int32, order="C")
    corners = vertices[faces]
    sides = np.full(len(vertices), np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1)), np.float32)
    for tolerance in TOLERANCES:
        if len(faces) > most:
            faces = decimate(Mesh(vertices, faces, sides), tolerance, LONGEST_EDGE)
    used, rows = np.unique(faces, return_inverse=True)
    return Patch(patch.vertices[used], rows.reshape(-1, 3), patch.uv[used], jpeg=patch.jpeg)
