"""COLMAP's binary model format."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from outvote.geometry import Camera
from outvote.io.colmap_database import HALF_PIXEL
from outvote.io.files import PathLike, atomic_write
from outvote.reconstruction.result import Reconstruction, View

PINHOLE, OPENCV, OPENCV_FISHEYE, FULL_OPENCV = 1, 4, 5, 6
# Since version 3.12, COLMAP takes the poses from these files if they are there. Without them it reads images.bin.
RIG_FILES = "frames.bin", "rigs.bin"

# For each of EXIF's orientations: quarter turns that take the upright image to the stored one, and whether that is
# then mirrored from left to right.
STORED = {
    1: (0, False),
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (3, True),
    6: (1, False),
    7: (1, True),
    8: (3, False),
}
ANTICLOCKWISE = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])

Lens = tuple[Camera, tuple[int, int], bool]  # with the image's size, and whether it is mirrored

POINT = np.dtype([("id", "<u8"), ("position", "<f8", 3), ("color", "u1", 3), ("error", "<f8"), ("length", "<u8")])
OBSERVATION = np.dtype([("pixel", "<f8", 2), ("point", "<u8")])


def write_colmap(folder: PathLike, model: Reconstruction) -> None:
    """Write the sparse model as cameras.bin, images.bin and points3D.bin, in place of any model in `folder`.

    COLMAP ignores EXIF's orientation, so the cameras refer to the pixels as the files store them.
    """
    model = replace(model, views=tuple(map(_as_stored, model.views)))
    lenses = list(dict.fromkeys(map(_lens, model.views)))
    files = {
        "cameras": [_camera(number, *lens) for number, lens in enumerate(lenses, 1)],
        "images": _images(model, {lens: number for number, lens in enumerate(lenses, 1)}),
        "points3D": _points(model),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in RIG_FILES:
        Path(folder, name).unlink(missing_ok=True)
    for name, records in files.items():
        with atomic_write(Path(folder, f"{name}.bin")) as stream:
            stream.write(struct.pack("<Q", len(records)) + b"".join(records))


def check_camera(camera: Camera) -> None:
    """Raise if COLMAP has no model for it."""
    if any(camera.distortion[8:]) or camera.matrix[0, 1] or camera.lens == "equirectangular":
        raise ValueError("COLMAP's format has no camera with skew, thin-prism distortion or an equirectangular lens.")


def _as_stored(view: View) -> View:
    """Turn the view as its file is turned."""
    check_camera(view.camera)
    for _ in range(STORED[view.orientation][0]):
        (fx, _, cx, fy, cy), distortion, last = view.camera.intrinsics, list(view.camera.distortion), view.size[0] - 1
        matrix = [[fy, 0, cy], [0, fx, last - cx], [0, 0, 1]]
        if view.camera.lens == "fisheye":
            camera = Camera.fisheye(matrix, distortion)
        else:
            distortion[2:4] = [-distortion[3], distortion[2]] if distortion else []  # (p2, p1) turns like a vector
            camera = Camera(matrix, distortion)
        pose = {"rotation": ANTICLOCKWISE @ view.rotation, "translation": ANTICLOCKWISE @ view.translation}
        pixels = view.pixels @ ANTICLOCKWISE[:2, :2].T + (0, last)
        view = replace(view, size=view.size[::-1], camera=camera, pixels=pixels, **pose)  # type: ignore[arg-type]
    return view


def _lens(view: View) -> Lens:
    return view.camera, view.size, STORED[view.orientation][1]


def _camera(number: int, camera: Camera, size: tuple[int, int], mirrored: bool) -> bytes:
    (fx, _, cx, fy, cy), distortion = camera.intrinsics, camera.distortion
    if camera.lens == "fisheye":
        kind, count = OPENCV_FISHEYE, 4
    else:
        kind, count = (FULL_OPENCV, 8) if any(distortion[4:]) else (OPENCV, 4) if distortion else (PINHOLE, 0)
    if mirrored:  # no rotation can do that, but a negative focal length does
        fx, cx = -fx, size[0] - 1 - cx
    parameters = fx, fy, cx + HALF_PIXEL, cy + HALF_PIXEL, *distortion[:count]
    return struct.pack(f"<IiQQ{len(parameters)}d", number, kind, *size, *parameters)


def _images(model: Reconstruction, lenses: dict[Lens, int]) -> list[bytes]:
    records = []
    for number, view in enumerate(model.views, 1):
        x, y, z, w = _quaternion(view.rotation)
        head = struct.pack("<I7dI", number, w, x, y, z, *view.translation, lenses[_lens(view)])
        observations = np.empty(len(view.points), OBSERVATION)
        pixels = view.pixels * (-1, 1) + (view.size[0] - 1, 0) if STORED[view.orientation][1] else view.pixels
        observations["pixel"], observations["point"] = pixels + HALF_PIXEL, view.points + 1
        name = view.name.encode(errors="surrogateescape") + b"\0"
        records.append(head + name + struct.pack("<Q", len(observations)) + observations.tobytes())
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
