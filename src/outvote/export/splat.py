"""What trainers of Gaussian splats load: undistorted, upright images, and COLMAP's model with pinhole cameras."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from outvote.export.colmap import write_colmap
from outvote.features.sources import Shot, Source
from outvote.fitting.parallel import map_in_order
from outvote.geometry import Camera
from outvote.imaging.sampling import in_strips, sample
from outvote.io import progress, write_image
from outvote.io.files import PathLike
from outvote.reconstruction.linking.photos import name_of
from outvote.reconstruction.result import Reconstruction, View

# Every trainer reads these. Other images get the first ending after their own.
ENDINGS = ".jpg", ".jpeg", ".png"
# An undistorted image is at most this many times as wide and high as its photo. A fisheye's would be endless.
MOST_GROWTH = 1.5
# Points along each edge at which the border is tested. Distortion changes little from one to the next.
EDGE_POINTS = 65
# The factor by which an image shrinks until it lies within its photo. So at most a percent too much is cut.
SHRINK = 0.99


def write_splat(folder: PathLike, model: Reconstruction, images: Any, workers: int | None = None) -> None:
    """Write `images/` and `sparse/0/` into `folder`. `images` is what `reconstruct` was given.

    Each image is cut to the largest part that has no blank border and the principal point in its middle, since the
    first trainer and many after it assume that.
    """
    if not model:
        raise ValueError(f"There is no model to write. {model.reason}")
    views = {view.name: view for view in model.views}
    ideal = {name: _undistorted(view) for name, view in views.items()}
    Path(folder, "images").mkdir(parents=True, exist_ok=True)

    def write(shot: Shot) -> str:
        name, image = name_of(shot), shot.read()
        if image.shape[1::-1] != views[name].size:
            raise ValueError(f"{name} is not the image that the model was made from: its size differs.")
        write_image(Path(folder, "images", ideal[name].name), _resampled(image, views[name].camera, ideal[name]))
        return name

    shots = (shot for shot in Source(images) if name_of(shot) in views)
    written = set(progress(map_in_order(write, shots, workers, chunk_size=1), "Undistorting", len(views)))
    if missing := sorted(views.keys() - written):
        raise ValueError(f"{missing[0]} is in the model, but not among the images.")
    write_colmap(Path(folder, "sparse", "0"), replace(model, views=tuple(ideal.values())))


def _undistorted(view: View) -> View:
    camera, size = _pinhole(view.camera, view.size)
    name = view.name if view.name.lower().endswith(ENDINGS) else view.name + ENDINGS[0]
    pixels = camera.project(view.camera.rays(view.pixels))
    return replace(view, name=name, size=size, camera=camera, pixels=pixels, orientation=1)


@functools.lru_cache(64)
def _pinhole(camera: Camera, size: tuple[int, int]) -> tuple[Camera, tuple[int, int]]:
    """Return the camera with the same focal length and square pixels, and its image's size."""
    focal, along = camera.intrinsics[0], np.linspace(-1, 1, EDGE_POINTS)
    side = np.column_stack([np.ones(EDGE_POINTS), along])
    sides = np.array([[side, -side], [side[:, ::-1], -side[:, ::-1]]]).reshape(
        2, -1, 2
    )  # left and right, then the others
    last = np.subtract(size, 1)
    with np.errstate(invalid="ignore"):
        ideal = np.abs(Camera.pinhole(focal, (0, 0)).project(camera.rays((sides + 1) / 2 * last)))
    half = np.array([np.fmin.reduce(ideal[axis, :, axis], initial=MOST_GROWTH * last[axis] / 2) for axis in range(2)])
    while True:
        shown = camera.project(np.append(sides * half, np.full((2, 2 * EDGE_POINTS, 1), focal), axis=2))
        if ((shown > -0.5) & (shown < last + 0.5)).all() or half.min() < 1:
            width, height = (np.floor(2 * half + 1e-6).astype(int) + 1).tolist()
            return Camera.pinhole(focal, ((width - 1) / 2, (height - 1) / 2)), (width, height)
        half *= SHRINK


def _resampled(image: np.ndarray, camera: Camera, ideal: View) -> np.ndarray:
    planes, result = np.moveaxis(image, 2, 0).astype(np.float32, order="C"), np.empty((*ideal.size[::-1], 3), np.uint8)
    for rows, (x, y) in in_strips(lambda pixels: camera.project(ideal.camera.rays(pixels)), result.shape):
        x, y = x.clip(0, image.shape[1] - 1), y.clip(0, image.shape[0] - 1)
        for channel, plane in enumerate(planes):
            result[rows, :, channel] = sample(plane, x, y) + 0.5
    return result
