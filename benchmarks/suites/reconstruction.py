"""Rendered walks to cameras, beside COLMAP. The error is the median camera's, in metres."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case

import outvote as ov


def cases():
    for count, step in (4, 6.0), (20, 1.0), (200, 1.0):
        views = ov.synthetic.render_views(count, size=(400, 300), step=step)
        with tempfile.TemporaryDirectory() as folder:
            for index, view in enumerate(views):
                ov.io.write_image(Path(folder, f"{index:03}.jpg"), view.image)
            size, error = f"{count} frames of 400×300", partial(camera_error, views)
            peers = {"COLMAP": partial(colmap, folder)} if count <= 20 else {}
            yield Case("reconstruct, sparse", size, partial(ours, folder, dense=False), peers, error)
            if count <= 20:
                yield Case("reconstruct, dense", size, partial(ours, folder, dense=True), {}, error)


def ours(folder, dense):
    return {view.name: view.center for view in ov.reconstruction.reconstruct(folder, dense=dense).views} or None


def colmap(folder):
    import pycolmap

    pycolmap.logging.minloglevel = 2
    with tempfile.TemporaryDirectory() as work:
        pycolmap.extract_features(f"{work}/db", folder, camera_mode=pycolmap.CameraMode.SINGLE)
        pycolmap.match_sequential(f"{work}/db")
        models = pycolmap.global_mapping(f"{work}/db", folder, work)
    if not models:
        return None
    model = max(models.values(), key=lambda model: model.num_reg_images())
    return {image.name: image.projection_center() for image in model.images.values() if image.has_pose}


def camera_error(views, centers):
    """After the best similarity. A camera that was left out is infinitely wrong."""
    found = np.array(list(centers.values()))
    true = np.array([views[int(Path(name).stem)].center for name in centers])
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    left, stretches, right = np.linalg.svd(found.T @ true)
    errors = np.linalg.norm(found @ left @ right * stretches.sum() / np.sum(found**2) - true, axis=1)
    return np.median([*errors, *[np.inf] * (len(views) - len(errors))])
