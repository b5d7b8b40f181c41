"""A lighter copy of a large mesh, which a phone can show."""

import io
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from outvote.reconstruction.dense.decimation import decimate
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.patch import Patch

MOST_FACES = 1_500_000  # which take about 40 MB of a page
MOST_TEXELS = 48_000_000  # which with their mipmaps take 256 MB of graphics memory
LONGEST_SIDE = 4096  # pixels of a texture that any device with WebGL 2 takes, in practice
TOLERANCES = 0.03, 0.1, 0.3, 1.0  # of a patch's typical edge, tried in turn
LONGEST_EDGE = 8.0  # typical edges


def lightened(mesh: Sequence[Patch]) -> Iterator[Patch]:
    """Yield the patches with fewer faces and smaller textures, if there are too many. Seams stay closed."""
    photos = [Image.open(io.BytesIO(patch.jpeg)) for patch in mesh]
    share = MOST_FACES / max(sum(len(patch.faces) for patch in mesh), 1)
    zoom = math.sqrt(MOST_TEXELS / max(sum(math.prod(photo.size) for photo in photos), 1))
    for patch in mesh:
        photo, texture = photos.pop(0), None
        if (factor := min(zoom, LONGEST_SIDE / max(photo.size))) < 1:
            photo.thumbnail((math.ceil(photo.width * factor), math.ceil(photo.height * factor)))
            texture = np.asarray(photo)
        used, faces = np.unique(_fewer_faces(patch, share * len(patch.faces)), return_inverse=True)
        yield Patch(patch.vertices[used], faces.reshape(-1, 3), patch.uv[used], texture, jpeg=patch.jpeg)


def _fewer_faces(patch: Patch, most: float) -> np.ndarray:
    vertices, faces = np.array(patch.vertices, np.float32, order="C"), np.array(patch.faces, np.int32, order="C")
    corners = vertices[faces]
    sides = np.full(len(vertices), np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1)), np.float32)
    for tolerance in TOLERANCES:
        if len(faces) > most:
            faces = decimate(Mesh(vertices, faces, sides), tolerance, LONGEST_EDGE)
    return faces
