"""Rendered walks to cameras, beside COLMAP, and to surfaces. COLMAP's dense stage needs a GPU.

The error is the median camera's in metres, or for a dense model the median share by which a depth is wrong.
The MB of a dense model include some 570 that its octree reserves and hardly touches.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scores
from harness import Case

import outvote as ov


def cases():
    for count, step in (4, 6.0), (15, 1.0), (150, 1.0):
        views = ov.synthetic.render_views(count, size=(400, 300), step=step)
        with tempfile.TemporaryDirectory() as folder:
            for index, view in enumerate(views):
                ov.io.write_image(Path(folder, f"{index:03}.jpg"), view.image)
            size, short = f"{count} frames of 400×300", count < 100
            peers = {"COLMAP": partial(colmap, folder)} if short else {}  # it takes minutes for the longest
            yield Case("reconstruct, sparse", size, partial(our_centers, folder), peers, partial(camera_error, views))
            if short:
                dense = partial(ov.reconstruction.reconstruct, folder)
                yield Case("reconstruct, dense", size, dense, {}, partial(depth_error, views))


def our_centers(folder):
    return {view.name: view.center for view in ov.reconstruction.reconstruct(folder, dense=False).views} or None


def depth_error(views, model):
    """As the middle view sees the dense cloud. Points that are hidden from it count as wrong."""
    view, truth = model.views[len(views) // 2], views[len(views) // 2]
    scale = math.dist(views[0].center, views[-1].center) / math.dist(model.views[0].center, model.views[-1].center)
    depths = (truth.unproject(view.project(model.dense.points)) - truth.center) @ truth.rotation[2]
    return np.nanmedian(abs(scale * view.to_camera(model.dense.points)[:, 2] / depths - 1))


def colmap(folder):
    import pycolmap

    pycolmap.logging.minloglevel = 2
    with tempfile.TemporaryDirectory() as work:
        pycolmap.extract_features(f"{work}/db", folder, camera_mode=pycolmap.CameraMode.SINGLE)
        pycolmap.match_sequential(f"{work}/db")
        return colmap_centers(pycolmap.global_mapping(f"{work}/db", folder, work)) or None


def colmap_centers(models):
    """Those of the largest model, by the photos' names."""
    if not models:
        return {}
    model = max(models.values(), key=lambda model: model.num_reg_images())
    return {image.name: image.projection_center() for image in model.images.values() if image.has_pose}


def camera_error(views, centers):
    """Photos are named by their index."""
    truth = {index: view.center for index, view in enumerate(views)}
    return scores.camera_error(truth, {int(Path(name).stem): center for name, center in centers.items()})
