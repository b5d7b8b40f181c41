"""Clouds and textured meshes as PLY, glTF and VRML97."""

import io
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from outvote.io.files import PathLike, atomic_write
from outvote.io.formats import ply
from outvote.io.table import Table
from outvote.reconstruction.result import Cloud, Patch


def as_jpeg(image: np.ndarray) -> bytes:
    """A texture, compressed."""
    Image.fromarray(image).save(stream := io.BytesIO(), "JPEG", quality=88)
    return stream.getvalue()


def write_ply(path: PathLike, cloud: Cloud) -> None:
    """A coloured cloud as binary PLY."""
    values = *cloud.points.astype(np.float32).T, *cloud.colors.astype(np.uint8).T
    columns = dict(zip(("x", "y", "z", "red", "green", "blue"), values, strict=True))
    with atomic_write(path) as stream:
        ply.write(stream, Table(columns), {})


def write_glb(path: PathLike, mesh: Sequence[Patch]) -> None:
    """A mesh as binary glTF, with its textures inside."""
    import trimesh  # slow to import, and the sparse model does without

    scene = trimesh.Scene()
    for patch in mesh:
        photo = Image.open(io.BytesIO(as_jpeg(patch.texture)))  # trimesh keeps the format that an image came in
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=photo, metallicFactor=0.0, doubleSided=True)
        visual = trimesh.visual.TextureVisuals(uv=patch.uv, material=material)
        scene.add_geometry(trimesh.Trimesh(patch.vertices, patch.faces, visual=visual, process=False))
    with atomic_write(path) as stream:
        stream.write(trimesh.exchange.gltf.export_glb(scene))


def write_vrml(path: PathLike, mesh: Sequence[Patch]) -> None:
    """A mesh as VRML97. For NAME.wrl, the textures go beside it as NAME-0.jpg, NAME-1.jpg and so on."""
    with atomic_write(path, "w") as stream:
        stream.write("#VRML V2.0 utf8\n")
        for index, patch in enumerate(mesh):
            photo = Path(path).with_name(f"{Path(path).stem}-{index}.jpg")
            with atomic_write(photo) as texture:
                texture.write(as_jpeg(patch.texture))
            stream.write(
                f'Shape {{\nappearance Appearance {{ texture ImageTexture {{ url "{quote(photo.name)}" }} }}\n'
                f"geometry IndexedFaceSet {{\nsolid FALSE\n"
                f"coord Coordinate {{ point [\n{_rows('%.7g %.7g %.7g', patch.vertices)}] }}\n"
                f"texCoord TextureCoordinate {{ point [\n{_rows('%.5f %.5f', patch.uv)}] }}\n"
                f"coordIndex [\n{_rows('%d %d %d -1', patch.faces)}]\n}}\n}}\n"
            )


def _rows(pattern: str, values: np.ndarray) -> str:
    return (f"{pattern},\n" * len(values)) % tuple(values.ravel().tolist())
