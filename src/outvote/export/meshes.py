"""Clouds as PLY, and textured meshes as OBJ and VRML97."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from outvote.io.files import PathLike, atomic_write
from outvote.io.formats import ply
from outvote.io.table import Table
from outvote.reconstruction.patch import Patch
from outvote.reconstruction.result import Cloud

ROWS_AT_ONCE = 100_000  # that are turned into text, each of which takes some hundred bytes meanwhile


def write_ply(path: PathLike, cloud: Cloud) -> None:
    """Write a coloured cloud, with its normals if it has any, as binary PLY."""
    columns = dict(zip("xyz", np.asarray(cloud.points, np.float32).T, strict=True))
    if cloud.normals is not None:
        columns.update(zip(("nx", "ny", "nz"), np.asarray(cloud.normals, np.float32).T, strict=True))
    columns.update(zip(("red", "green", "blue"), np.asarray(cloud.colors, np.uint8).T, strict=True))
    with atomic_write(path) as stream:
        ply.write(stream, Table(columns), {})


def write_obj(path: PathLike, mesh: Sequence[Patch]) -> None:
    """Write a mesh as one OBJ object. For NAME.obj, NAME.mtl and the textures NAME-0.jpg and so on go beside it."""
    path = Path(path)
    stem = re.sub(r"\s", "_", path.stem)  # the format splits names at spaces
    with atomic_write(path.with_name(f"{stem}.mtl"), "w") as stream:
        for index, photo in enumerate(_write_textures(path.with_name(stem), mesh)):
            stream.write(f"newmtl photo{index}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {photo}\n")
    # Patches share their seams' vertices, so that editors see one surface.
    vertices = np.concatenate([np.zeros((0, 3)), *(patch.vertices for patch in mesh)], dtype=np.float32)
    _, firsts, numbers = np.unique(vertices.view("V12").ravel(), return_index=True, return_inverse=True)
    with atomic_write(path, "w") as stream:
        stream.write(f"mtllib {stem}.mtl\n")
        stream.writelines(_rows("v %.8g %.8g %.8g", vertices[firsts]))
        start = normals = 0
        for index, patch in enumerate(mesh):
            stream.writelines(_rows("vt %.6f %.6f", patch.uv))
            corners = [numbers[start + patch.faces], start + patch.faces]
            if patch.normals is not None:
                stream.writelines(_rows("vn %.4f %.4f %.4f", patch.normals))
                corners, normals = [*corners, normals + patch.faces], normals + len(patch.normals)
            stream.write(f"usemtl photo{index}\n")
            stream.writelines(_rows("f" + 3 * (" " + "/".join(["%d"] * len(corners))), np.dstack(corners) + 1))
            start += len(patch.vertices)


def write_vrml(path: PathLike, mesh: Sequence[Patch]) -> None:
    """Write a mesh as VRML97. For NAME.wrl, the textures go beside it as NAME-0.jpg, NAME-1.jpg and so on."""
    with atomic_write(path, "w") as stream:
        stream.write("#VRML V2.0 utf8\n")
        for patch, photo in zip(mesh, _write_textures(Path(path).with_suffix(""), mesh), strict=True):
            stream.write(f'Shape {{\nappearance Appearance {{ texture ImageTexture {{ url "{quote(photo)}" }} }}\n')
            stream.write("geometry IndexedFaceSet {\nsolid FALSE\ncoord Coordinate { point [\n")
            stream.writelines(_rows("%.8g %.8g %.8g,", patch.vertices))
            stream.write("] }\ntexCoord TextureCoordinate { point [\n")
            stream.writelines(_rows("%.6f %.6f,", patch.uv))
            stream.write("] }\ncoordIndex [\n")
            stream.writelines(_rows("%d %d %d -1,", patch.faces))
            stream.write("]\n}\n}\n")


def _write_textures(prefix: Path, mesh: Sequence[Patch]) -> list[str]:
    names = [f"{prefix.name}-{index}.jpg" for index in range(len(mesh))]
    for name, patch in zip(names, mesh, strict=True):
        with atomic_write(prefix.with_name(name)) as stream:
            stream.write(patch.jpeg)
    return names


def _rows(pattern: str, values: np.ndarray) -> Iterator[str]:
    for start in range(0, len(values), ROWS_AT_ONCE):
        part = values[start : start + ROWS_AT_ONCE]
        yield (f"{pattern}\n" * len(part)) % tuple(part.ravel().tolist())
