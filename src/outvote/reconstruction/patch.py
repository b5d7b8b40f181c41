"""The part of a mesh that one photo textures."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

JPEG_QUALITY = 90  # about a camera's own, so that a second compression loses little


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Patch:
    """The part of a mesh that one photo textures. Patches do not overlap, and share the vertices along their seams.

    Attributes:
        vertices: Points (N, 3).
        faces: Rows of three vertices, anticlockwise from the front.
        uv: Each vertex's place in `texture`, from (0, 0) at the bottom left to (1, 1) at the top right.
        normals: Each vertex's unit normal, if known.
        jpeg: The texture as a file. It is held so, since those of a large model would not fit in memory.
    """

    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    normals: np.ndarray | None
    jpeg: bytes

    def __init__(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        uv: np.ndarray,
        texture: np.ndarray | None = None,
        normals: np.ndarray | None = None,
        jpeg: bytes = b"",
    ) -> None:
        if texture is not None:
            Image.fromarray(texture).save(stream := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
            jpeg = stream.getvalue()
        if not jpeg:
            raise TypeError("A patch needs its texture, or that as a jpeg.")
        count = len(vertices)
        if np.shape(vertices) != (count, 3) or np.shape(uv) != (count, 2) or np.shape(faces)[1:] != (3,):
            raise ValueError("A patch needs vertices (N, 3), uv (N, 2) and faces (M, 3).")
        if not len(faces) or not 0 <= np.min(faces) <= np.max(faces) < count:
            raise ValueError(f"A patch needs faces, and they must hold rows of its {count} vertices.")
        vars(self).update(vertices=vertices, faces=faces, uv=uv, normals=normals, jpeg=jpeg)

    @property
    def texture(self) -> np.ndarray:
        """The RGB pixels, decoded anew."""
        return np.array(Image.open(io.BytesIO(self.jpeg)))
