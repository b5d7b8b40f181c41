"""`reconstruct`: the stages in their order."""

import dataclasses
import functools
from concurrent.futures import Executor
from typing import Any

from threadpoolctl import threadpool_limits

from outvote.features.sources import Source
from outvote.geometry.cameras import Camera, as_camera
from outvote.io import progress
from outvote.io.files import PathLike
from outvote.reconstruction.linking.key_frames import choose_key_frames
from outvote.reconstruction.linking.links import link_pairs
from outvote.reconstruction.linking.photos import name_of, read_photos
from outvote.reconstruction.mapping.mapper import build_model
from outvote.reconstruction.packing import pack, unpack
from outvote.reconstruction.result import DETAILS, Reconstruction
from outvote.reconstruction.store import Arrays, Store, digest
from outvote.reconstruction.world.control import check_control, georeferenced
from outvote.reconstruction.world.control_file import Control, read_control
from outvote.viewgraph.photos import require_two, set_aside


def reconstruct(
    images: Any,
    *,
    camera: Any = None,
    dense: bool = True,
    detail: str = "medium",
    control: PathLike | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Reconstruction:
    """Find where each image was taken, and build a 3D model of what they show.

    Args:
        images: A folder, a video, or a list of files, folders or arrays (gray or RGB).
        camera: A `Camera` or 3×3 matrix that holds for all images, turned upright. It is not refined.
            By default focal length, principal point and radial distortion are estimated.
        dense: Whether to go on from the cameras and the sparse cloud to a dense cloud and a mesh.
        detail: Their depth maps have up to 0.2 (`"low"`), 0.8 (`"medium"`) or 3.2 megapixels (`"high"`), or the
            photos' own size (`"full"`). Time goes with their pixels. Textures are always at full size.
        control: A file of ground control points, in OpenDroneMap's format. It needs the geo extra.
        cache: A folder for finished stages. A later call computes only what is missing or has changed.
        workers: Threads; by default one for each core.
        executor: Runs feature extraction and matching in place of the threads, as for `fit_batch`.
    """
    if detail not in DETAILS:
        raise ValueError(f"detail must be one of {', '.join(map(repr, DETAILS))}, not {detail!r}.")
    source, store, known = Source(images), Store(cache), None if camera is None else _checked(camera)
    points = None if control is None else read_control(control)
    if points is not None and not source.video:
        check_control(points, set(map(name_of, source.shots)))
    with threadpool_limits(1, "blas"):  # its threads would only compete with ours
        key, model = _sparse(source, known, points, store, workers, executor)
        if model and points is not None:
            model = _controlled(model, points)
        if model and dense:
            from outvote.reconstruction.dense.stage import densify  # the sparse model need not load stereo

            others = tuple(densify(other, source, store, key, detail, workers) for other in model.others)
            model = dataclasses.replace(densify(model, source, store, key, detail, workers), others=others)
    store.tidy()
    return model


def _sparse(
    source: Source,
    known: Camera | None,
    control: Control | None,
    store: Store,
    workers: int | None,
    executor: Executor | None,
) -> tuple[str, Reconstruction]:
    """The sparse model, and its key in the store."""
    unusable: dict[str, str] = {}
    read = progress(read_photos(source, known, store, workers, executor), "Features", len(source.shots))
    frames = list(choose_key_frames(set_aside(read, unusable), len(source.shots)))
    require_two(len(frames), unusable, "A 3D model needs two images or more")
    photos, is_key = zip(*frames, strict=True)
    if known is not None and (odd := next((photo for photo in photos if photo.size != photos[0].size), None)):
        sizes = " and ".join("{} is {}×{}".format(photo.name, *photo.size) for photo in (photos[0], odd))
        raise ValueError(f"One camera cannot hold for all images: {sizes}. Without it, each size gets its own.")

    def sparse() -> Arrays:
        link = functools.partial(link_pairs, photos, store=store, workers=workers, executor=executor)
        return pack(build_model(photos, is_key, link, known, workers, control))

    key = digest([(photo.name, photo.key) for photo in photos], repr(known), control)
    model = unpack(store.remember("sparse", key, sparse), known)
    return key, dataclasses.replace(model, left_out={**unusable, **model.left_out})


def _controlled(model: Reconstruction, control: Control) -> Reconstruction:
    """Move each group onto the control points. It is an error only if none can be."""
    groups, errors = [], []
    for group in (model, *model.others):
        try:
            groups.append(georeferenced(group, control))
        except ValueError as error:
            groups.append(dataclasses.replace(group, reason=f"{group.reason} The control points are not used. {error}"))
            errors.append(error)
    if len(errors) == len(groups):
        raise errors[0]
    return dataclasses.replace(groups[0], others=tuple(groups[1:]))


def _checked(camera: Any) -> Camera:
    camera = as_camera(camera)
    if camera.lens == "equirectangular" or camera.matrix[0, 1]:
        raise ValueError("camera must be a perspective or fisheye camera without skew.")
    return camera
