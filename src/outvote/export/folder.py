"""A reconstruction's folder of results, which holds either the whole of one run or what it held before."""

import hashlib
import json
import shutil
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from outvote.export.colmap import write_colmap
from outvote.export.georeferenced import write_georeference, write_laz
from outvote.export.gltf import write_glb
from outvote.export.meshes import write_obj, write_ply, write_vrml
from outvote.export.splat import write_splat
from outvote.export.viewer import write_viewer
from outvote.io.files import InputWarning, PathLike, atomic_write
from outvote.reconstruction.result import Reconstruction

PRIVATE = ".outvote"  # holds the stages, the record of what was written, and results in the making
RECORD_VERSION = 1
RESULTS = ("colmap", "sparse.ply", "dense.ply", "mesh.glb", "obj", "vrml", "index.html")
# Only some runs write these. What else bears their names is in the way of no other run.
OCCASIONAL = ("splat", "georeference.json", "dense.laz", "others")


def write_reconstruction(model: Reconstruction, folder: PathLike, splat: Any = None) -> list[Path]:
    """Write every format and the viewer into `folder`, and return their paths.

    The results of an earlier run are replaced. Any other file of the same name, or a result that was edited since,
    raises `FileExistsError`. With the images that `reconstruct` was given as `splat`, `write_splat` runs too.
    """
    if not model:
        raise ValueError(f"There is no model to write. {model.reason}")
    folder = Path(folder)
    check_results_folder(folder)
    staging = folder / PRIVATE / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    new, old = staging / "new", staging / "old"
    new.mkdir(parents=True)
    old.mkdir()
    try:
        _write_all(model, new, splat)
        names = [name for name in OCCASIONAL + RESULTS if (new / name).exists()]
        before, after = check_results_folder(folder, names), _contents(new, names)
        _record(folder, before | after)  # so that the next run knows both, should this one end here
        written = [folder / name for name in names]
        moves = [(folder / name, old / name) for name in reversed(_ours(before, names)) if (folder / name).exists()]
        _move_all_or_none(moves + [(new / path.name, path) for path in written])
        _record(folder, after)
        return written
    finally:
        shutil.rmtree(staging)


def check_results_folder(folder: PathLike, wanted: Collection[str] = ()) -> set[tuple[str, str]]:
    """Raise `FileExistsError` if writing results here would replace anything but earlier results, which it returns.

    `wanted` are those of the occasional results that will be written.
    """
    folder, known = Path(folder), set()
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"Cannot write the results into {folder}, which is a file. Name a folder.")
    if (path := folder / PRIVATE / "written.json").exists():
        try:
            record = json.loads(path.read_bytes())
            known = set(map(tuple, record["files"])) if record["version"] == RECORD_VERSION else set()
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged. Delete it and the results, or choose another folder.") from None
    present = _contents(folder, _ours(known, wanted))
    if foreign := sorted(present - known):
        raise FileExistsError(
            f"Will not replace {folder / foreign[0][0]}, which outvote did not write or which has been changed since. "
            "Move it away, or choose another folder."
        )
    return present


def _ours(files: set[tuple[str, str]], wanted: Collection[str]) -> list[str]:
    """Return the names that a run replaces, given the files of the last one."""
    earlier = {name.split("/")[0] for name, _ in files}
    return [*(name for name in OCCASIONAL if name in earlier or name in wanted), *RESULTS]


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:  # Ctrl-C too, which may come between a move and any note of it
        for source, target in reversed(moves):
            if not source.exists():
                target.rename(source)
        raise


def _write_all(model: Reconstruction, folder: Path, splat: Any) -> None:
    write_colmap(folder / "colmap", model)
    write_ply(folder / "sparse.ply", model.sparse)
    if model.dense:
        write_ply(folder / "dense.ply", model.dense)
    if model.mesh:
        write_glb(folder / "mesh.glb", model.mesh)
        (folder / "obj").mkdir()
        write_obj(folder / "obj" / "mesh.obj", model.mesh)
        (folder / "vrml").mkdir()
        write_vrml(folder / "vrml" / "mesh.wrl", model.mesh)
    write_viewer(folder / "index.html", model)
    if splat is not None:
        write_splat(folder / "splat", model, splat)
    if model.georeference is not None:
        write_georeference(folder / "georeference.json", model.georeference)
    if model.georeference is not None and model.dense:
        try:
            write_laz(folder / "dense.laz", model.dense, model.georeference)
        except ImportError as error:  # GPS in the photos must not make a run fail
            warnings.warn(f"dense.laz is not written. {error}", InputWarning, stacklevel=3)
    for number, other in enumerate(model.others, 2):
        _write_all(other, folder / "others" / str(number), splat)


def _contents(folder: Path, names: Collection[str]) -> set[tuple[str, str]]:
    """The name and checksum of each file that stands where results go. A link is nobody's result."""
    paths = [path for name in names for path in (folder / name, *(folder / name).rglob("*"))]
    files = [path for path in paths if path.is_symlink() or path.is_file()]
    return {(path.relative_to(folder).as_posix(), "" if path.is_symlink() else _checksum(path)) for path in files}


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:  # in pieces, since a mesh can take gigabytes
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _record(folder: Path, files: set[tuple[str, str]]) -> None:
    with atomic_write(folder / PRIVATE / "written.json", "w") as stream:
        json.dump({"version": RECORD_VERSION, "files": sorted(files)}, stream)
