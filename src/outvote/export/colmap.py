"""COLMAP's binary model format."""

import struct
from pathlib import Path

import numpy as np

from outvote.geometry import Camera
from outvote.io.files import PathLike, atomic_write
from outvote.reconstruction.result import Reconstruction

HALF_PIXEL = 0.5  # COLMAP's origin is the corner of the top-left pixel, and ours is its centre
PINHOLE, OPENCV, OPENCV_FISHEYE, FULL_OPENCV = 1, 4, 5, 6

POINT = np.dtype([("id", "<u8"), ("position", "<f8", 3), ("color", "u1", 3), ("error", "<f8"), ("length", "<u8")])
SIGHTING = np.dtype([("pixel", "<f8", 2), ("point", "<u8")])


def write_colmap(folder: PathLike, model: Reconstruction) -> None:
    """The sparse model as cameras.bin, images.bin and points3D.bin. Identifiers count from 1."""
    lenses = list(dict.fromkeys((view.camera, view.size) for view in model.views))
    files = {
        "cameras": [_camera(number, *lens) for number, lens in enumerate(lenses, 1)],
        "images": _images(model, {lens: number for number, lens in enumerate(lenses, 1)}),
        "points3D": _points(model),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, records in files.items():
        with atomic_write(Path(folder, f"{name}.bin")) as stream:
            stream.write(struct.pack("<Q", len(records)) + b"".join(records))


def check_camera(camera: Camera) -> None:
    """Raise if COLMAP has no model for it."""
    if any(camera.distortion[8:]) or camera.matrix[0, 1] or camera.lens == "equirectangular":
        raise ValueError("COLMAP's format has no camera with skew, thin-prism distortion or an equirectangular lens.")


def _camera(number: int, camera: Camera, size: tuple[int, int]) -> bytes:
    check_camera(camera)
    (fx, _, cx, fy, cy), distortion = camera.intrinsics, camera.distortion
    if camera.lens == "fisheye":
        kind, count = OPENCV_FISHEYE, 4
    else:
        kind, count = (FULL_OPENCV, 8) if any(distortion[4:]) else (OPENCV, 4) if distortion else (PINHOLE, 0)
    parameters = fx, fy, cx + HALF_PIXEL, cy + HALF_PIXEL, *distortion[:count]
    return struct.pack(f"<IiQQ{len(parameters)}d", number, kind, *size, *parameters)


def _images(model: Reconstruction, lenses: dict[tuple[Camera, tuple[int, int]], int]) -> list[bytes]:
    records = []
    for number, view in enumerate(model.views, 1):
        x, y, z, w = _quaternion(view.rotation)
        head = struct.pack("<I7dI", number, w, x, y, z, *view.translation, lenses[view.camera, view.size])
        sightings = np.empty(len(view.points), SIGHTING)
        sightings["pixel"], sightings["point"] = view.pixels + HALF_PIXEL, view.points + 1
        name = view.name.encode(errors="surrogateescape") + b"\0"
        records.append(head + name + struct.pack("<Q", len(sightings)) + sightings.tobytes())
    return records


def _quaternion(rotation: np.ndarray) -> np.ndarray:
    """(x, y, z, w), by Bar-Itzhack's eigenvector. SciPy's rotations take longer to import than a model to write."""
    trace, twist = np.trace(rotation), (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    form = np.block([[rotation + rotation.T - trace * np.eye(3), twist[:, None]], [twist, trace]])
    return np.linalg.eigh(form)[1][:, -1]


def _points(model: Reconstruction) -> list[bytes]:
    owners = np.concatenate([view.points for view in model.views])
    errors = np.concatenate([model.errors(view) for view in model.views])
    places = [np.broadcast_arrays(number, np.arange(len(view.points))) for number, view in enumerate(model.views, 1)]
    tracks = np.concatenate(places, axis=1).T[np.argsort(owners, kind="stable")].astype("<u4").tobytes()
    heads = np.empty(len(model.sparse), POINT)
    heads["id"], heads["position"], heads["color"] = np.arange(len(heads)) + 1, model.sparse.points, model.sparse.colors
    heads["length"] = np.bincount(owners, minlength=len(heads))
    heads["error"] = np.bincount(owners, errors, len(heads)) / heads["length"]
    ends = (8 * np.cumsum(heads["length"])).tolist()
    raw = heads.view(f"V{POINT.itemsize}").tolist()
    return [head + tracks[start:end] for head, start, end in zip(raw, [0, *ends], ends, strict=False)]
