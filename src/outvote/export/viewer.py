"""One page that shows a reconstruction and its report, with no network."""

import base64
import json
from importlib import resources
from typing import Any

import numpy as np

from outvote.export.meshes import as_jpeg
from outvote.io.files import PathLike, atomic_write
from outvote.reconstruction.result import Cloud, Patch, Reconstruction, View

MOST_POINTS = 500_000  # keeps the page quick to open; the PLY file has them all
CAMERA_COLOR = (255, 150, 40)
CAMERA_EDGES = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]
OVERVIEW_ZOOM, OVERVIEW_RISE = 2.2, 0.25  # the cotangent of half the field of view; the tangent of looking down


def write_viewer(path: PathLike, model: Reconstruction) -> None:
    """An HTML file that holds the model, its cameras and its report."""
    lines = model.outlines()[:, CAMERA_EDGES].reshape(-1, 3)
    layers = [("mesh", True, [_patch(patch) for patch in model.mesh])] if model.mesh else []
    layers += [("dense", not model.mesh, [_part(model.dense, "POINTS")])] if model.dense else []
    layers += [("sparse", not layers, [_part(model.sparse, "POINTS")])]
    layers += [("cameras", True, [_part(Cloud(lines, np.tile(CAMERA_COLOR, (len(lines), 1))), "LINES")])]
    content = {
        "reason": model.reason,
        "summary": list(model.summary().items()),
        "leftOut": list(model.left_out.items()),
        "views": [_view(model, view) for view in model.views],
        "overview": _overview(model),
        "layers": [{"name": name, "shown": shown, "parts": parts} for name, shown, parts in layers],
    }
    page = resources.files(__package__).joinpath("viewer.html").read_text("utf-8")
    with atomic_write(path, "w") as stream:
        stream.write(page.replace("MODEL", json.dumps(content).replace("<", "\\u003c")))  # no name ends the script


def _encoded(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _part(cloud: Cloud, mode: str) -> dict[str, Any]:
    rows = np.linspace(0, len(cloud) - 1, min(len(cloud), MOST_POINTS)).round().astype(int)
    arrays = {"positions": _encoded(cloud.points[rows], "<f4"), "colors": _encoded(cloud.colors[rows], "u1")}
    return {"mode": mode, "count": len(rows), **arrays}


def _patch(patch: Patch) -> dict[str, Any]:
    return {
        "count": patch.faces.size,
        "positions": _encoded(patch.vertices, "<f4"),
        "uv": _encoded(patch.uv, "<f4"),
        "faces": _encoded(patch.faces, "<u4"),
        "photo": base64.b64encode(as_jpeg(patch.texture)).decode(),
    }


def _view(model: Reconstruction, view: View) -> dict[str, Any]:
    depths = view.to_camera(model.sparse.points[view.points])[:, 2]
    return {
        "cells": [view.name, len(depths), f"{np.median(model.errors(view)):.2f}" if len(depths) else ""],
        "center": view.center.tolist(),
        "forward": view.rotation[2].tolist(),
        "depth": float(np.median(depths)) if len(depths) else 1.0,
        "zoom": float(2 * view.camera.matrix[1, 1] / view.size[1]),
    }


def _overview(model: Reconstruction) -> dict[str, Any]:
    """From behind and above the middle camera, far enough to see the bulk of the points and cameras."""
    target = np.median(model.sparse.points, axis=0)
    forward = model.views[len(model.views) // 2].rotation[2] - [0, OVERVIEW_RISE, 0]
    forward /= np.linalg.norm(forward)
    radius = np.median(np.linalg.norm(model.sparse.points - target, axis=1))
    distance = np.median([np.linalg.norm(view.center - target) for view in model.views])
    depth = float(max(1.7 * OVERVIEW_ZOOM * radius, 1.6 * distance))
    center = target - depth * forward
    return {"center": center.tolist(), "forward": forward.tolist(), "depth": depth, "zoom": OVERVIEW_ZOOM}
