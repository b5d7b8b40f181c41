"""A sparse model as plain arrays, for the store."""

import json

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.result import Cloud, Reconstruction, View
from outvote.reconstruction.store import Arrays
from outvote.reconstruction.world.geodesy import Georeference

VIEW_ARRAYS = "rotation", "translation", "pixels", "points"


def pack(model: Reconstruction, prefix: str = "") -> Arrays:
    """Return the arrays of a model, and under longer prefixes those of its `others`."""
    views = [
        [view.name, view.size, view.key_frame, view.orientation, view.camera.matrix.tolist(), view.camera.distortion]
        for view in model.views
    ]
    reference = model.georeference and vars(model.georeference)
    report = json.dumps([model.status, model.reason, model.left_out, views, reference, len(model.others)])
    arrays = {"report": np.array(report), "points": model.sparse.points, "colors": model.sparse.colors}
    for index, view in enumerate(model.views):
        arrays |= {f"{name}{index}": getattr(view, name) for name in VIEW_ARRAYS}
    for index, other in enumerate(model.others):
        arrays |= pack(other, f"{index}:")
    return {prefix + name: array for name, array in arrays.items()}


def unpack(arrays: Arrays, known: Camera | None, prefix: str = "") -> Reconstruction:
    """Undo `pack`."""
    status, reason, left_out, rows, reference, count = json.loads(arrays[f"{prefix}report"].item())
    views = []
    for index, (name, (width, height), key_frame, orientation, matrix, distortion) in enumerate(rows):
        own = {field: arrays[f"{prefix}{field}{index}"] for field in VIEW_ARRAYS}
        camera = known or Camera(matrix, distortion)
        views.append(View(name, (width, height), camera, **own, key_frame=key_frame, orientation=orientation))
    if reference is not None:
        residuals = {name: tuple(residual) for name, residual in reference["residuals"].items()}
        tuples = {
            "origin": tuple(reference["origin"]),
            "residuals": residuals,
            "blunders": tuple(reference["blunders"]),
        }
        reference = Georeference(**reference | tuples)
    cloud = Cloud(arrays[f"{prefix}points"], arrays[f"{prefix}colors"])
    others = tuple(unpack(arrays, known, f"{prefix}{index}:") for index in range(count))
    return Reconstruction(status, reason, tuple(views), left_out, cloud, georeference=reference, others=others)
