"""A sparse model as plain arrays, for the store."""

import json

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.result import Cloud, Reconstruction, View
from outvote.reconstruction.store import Arrays


def pack(model: Reconstruction) -> Arrays:
    views = [
        [view.name, view.size, view.key_frame, view.camera.matrix.tolist(), view.camera.distortion]
        for view in model.views
    ]
    arrays = {"report": np.array(json.dumps([model.status, model.reason, model.left_out, views]))}
    for index, view in enumerate(model.views):
        arrays |= {f"{name}{index}": getattr(view, name) for name in _VIEW_ARRAYS}
    return arrays | {"points": model.sparse.points, "colors": model.sparse.colors}


def unpack(arrays: Arrays, known: Camera | None) -> Reconstruction:
    status, reason, left_out, rows = json.loads(arrays["report"].item())
    views = []
    for index, (name, (width, height), key_frame, matrix, distortion) in enumerate(rows):
        own = {field: arrays[f"{field}{index}"] for field in _VIEW_ARRAYS}
        views.append(View(name, (width, height), known or Camera(matrix, distortion), **own, key_frame=key_frame))
    return Reconstruction(status, reason, tuple(views), left_out, Cloud(arrays["points"], arrays["colors"]))


_VIEW_ARRAYS = "rotation", "translation", "pixels", "points"
