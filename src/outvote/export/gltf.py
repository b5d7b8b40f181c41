"""Textured meshes as binary glTF 2.0. Mesh libraries would decode every texture at once, and compress it again."""

import json
import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.io.files import PathLike, atomic_write
from outvote.reconstruction.patch import Patch

COMPONENTS = {"<f4": 5126, "<u4": 5125}
VERTEX_BUFFER, INDEX_BUFFER = 34962, 34963
SAMPLER = {"magFilter": 9729, "minFilter": 9987, "wrapS": 33071, "wrapT": 33071}  # trilinear, clamped to the edge
LARGEST_FILE = 2**32 - 1  # bytes, which the header can count


class _Document:
    """The lists of a glTF file, and the pieces of its one buffer."""

    def __init__(self) -> None:
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self.pieces: list[bytes] = []
        self.length = 0

    def add(self, kind: str, **fields: Any) -> int:
        self.lists[kind].append(fields)
        return len(self.lists[kind]) - 1

    def add_bytes(self, data: bytes, **fields: Any) -> int:
        start, padding = self.length, bytes(-len(data) % 4)
        self.pieces += [data, padding]
        self.length += len(data) + len(padding)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **fields)

    def add_array(self, values: np.ndarray, dtype: str) -> int:
        values = np.asarray(values, dtype)
        kind, target = ("SCALAR", INDEX_BUFFER) if values.ndim == 1 else (f"VEC{values.shape[1]}", VERTEX_BUFFER)
        bounds = {"min": values.min(axis=0).ravel().tolist(), "max": values.max(axis=0).ravel().tolist()}
        view = self.add_bytes(values.tobytes(), target=target)
        return self.add(
            "accessors", bufferView=view, componentType=COMPONENTS[dtype], count=len(values), type=kind, **bounds
        )

    def add_patch(self, patch: Patch) -> dict[str, Any]:
        """Add a patch's arrays and material, and return its primitive."""
        arrays = {"POSITION": patch.vertices, "NORMAL": patch.normals, "TEXCOORD_0": patch.uv * (1, -1) + (0, 1)}
        image = self.add("images", bufferView=self.add_bytes(patch.jpeg), mimeType="image/jpeg")
        surface = {"baseColorTexture": {"index": self.add("textures", source=image, sampler=0)}, "metallicFactor": 0}
        return {
            "attributes": {
                name: self.add_array(values, "<f4") for name, values in arrays.items() if values is not None
            },
            "indices": self.add_array(patch.faces.ravel(), "<u4"),
            "material": self.add("materials", pbrMetallicRoughness=surface, doubleSided=True),
        }


def write_glb(path: PathLike, mesh: Sequence[Patch]) -> None:
    """Write a mesh as one object of binary glTF, with its textures inside."""
    if not mesh:
        raise ValueError("There is no mesh to write.")
    document = _Document()
    shape = document.add("meshes", primitives=[document.add_patch(patch) for patch in mesh])
    scene = document.add("scenes", nodes=[document.add("nodes", mesh=shape)])
    document.add("samplers", **SAMPLER)
    document.add("buffers", byteLength=document.length)
    text = json.dumps({"asset": {"version": "2.0", "generator": "outvote"}, "scene": scene, **document.lists}).encode()
    text += b" " * (-len(text) % 4)
    if (size := 12 + 8 + len(text) + 8 + document.length) > LARGEST_FILE:
        raise ValueError(
            f"Cannot write {path}: binary glTF holds at most 4 GB, and this mesh takes {size / 2**30:.1f}."
        )
    with atomic_write(path) as stream:
        stream.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON") + text)
        stream.write(struct.pack("<I4s", document.length, b"BIN"))
        stream.writelines(document.pieces)
