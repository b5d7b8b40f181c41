"""One page that shows a reconstruction and its report, with no network. Its own code is in the folder `page`."""

import base64
import json
import math
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from outvote.export.previews import lightened
from outvote.io.files import PathLike, atomic_write
from outvote.reconstruction.patch import Patch
from outvote.reconstruction.result import Cloud, Reconstruction, View

SCRIPTS = "orbit.js", "gestures.js", "renderer.js", "main.js"
MOST_POINTS = 300_000  # keeps the page quick to open; the PLY file has them all
LARGEST_SHORT = 2**16 - 1
CAMERA_COLOR = (255, 150, 40)
CAMERA_EDGES = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (2, 3), (3, 4), (4, 1)]
OVERVIEW_PITCH = math.radians(25), math.radians(55)  # the opening view looks down by so much, to show the layout
NEARLY_VERTICAL = math.radians(80)
DIRECTION_STEPS = 3  # from the middle of a cube to its side. The outline then misses about 1% of the model's radius.
BULK = 0.95  # of the sparse points
FARTHEST = 2.0  # times the bulk's radius. Points beyond are near the horizon, and would shrink the rest to a speck.


def write_viewer(path: PathLike, model: Reconstruction) -> None:
    """Write an HTML file that holds the model, its cameras and its report."""
    outlines = model.outlines()
    lines = outlines[:, CAMERA_EDGES].reshape(-1, 3)
    clouds = {"dense": model.dense, "sparse": model.sparse}
    parts = [_patch(patch) for patch in lightened(model.mesh)]
    parts += [_cloud(layer, "POINTS", cloud) for layer, cloud in clouds.items() if cloud]
    parts += [_cloud("cameras", "LINES", Cloud(lines, np.tile(CAMERA_COLOR, (len(lines), 1))))]
    layers = {part["layer"]: part["layer"] in (parts[0]["layer"], "cameras") for part in parts}
    content = {
        "reason": model.reason,
        "summary": list(model.summary().items()),
        "leftOut": list(model.left_out.items()),
        "inMetres": model.georeference is not None,
        "views": [_view(model, view, outline) for view, outline in zip(model.views, outlines, strict=True)],
        "cameraEdges": CAMERA_EDGES,
        "overview": _overview(model, outlines),
        "layers": layers | ({"texture": True} if model.mesh else {}),
        "parts": parts,
    }
    page = Template(_read("index.html")).substitute(
        style=_read("style.css"),
        script="\n".join(map(_read, SCRIPTS)),
        model=json.dumps(content).replace("<", "\\u003c"),  # so that no name ends the script
    )
    with atomic_write(path, "w") as stream:
        stream.write(page)


def _read(name: str) -> str:
    return resources.files(__package__).joinpath("page", name).read_text("utf-8")


def _encoded(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS)).round().astype(int)]


def _cloud(layer: str, mode: str, cloud: Cloud) -> dict[str, Any]:
    points, colors = _thinned(cloud.points), _thinned(cloud.colors)
    arrays = {"positions": _encoded(points, "<f4"), "colors": _encoded(colors, "u1")}
    return {"layer": layer, "mode": mode, "count": len(points), **arrays}


def _patch(patch: Patch) -> dict[str, Any]:
    is_small = len(patch.vertices) < LARGEST_SHORT  # which as an index would end a strip
    return {
        "layer": "mesh",
        "mode": "TRIANGLES",
        "count": patch.faces.size,
        "positions": _encoded(patch.vertices, "<f4"),
        "uv": _encoded(np.rint(np.clip(patch.uv, 0, 1) * LARGEST_SHORT), "<u2"),
        "faces": _encoded(patch.faces, "<u2" if is_small else "<u4"),
        "indexType": "UNSIGNED_SHORT" if is_small else "UNSIGNED_INT",
        "photo": base64.b64encode(patch.jpeg).decode(),
    }


def _view(model: Reconstruction, view: View, outline: np.ndarray) -> dict[str, Any]:
    depths = view.to_camera(model.sparse.points[view.points])[:, 2]
    return {
        "name": view.name,
        "figures": [len(depths), f"{np.median(model.errors(view)):.2f}" if len(depths) else ""],
        "outline": np.nan_to_num(outline).tolist(),
        "depth": float(np.median(depths)) if len(depths) else 1.0,
        "tangents": (np.array(view.size) / 2 / np.diag(view.camera.matrix)[:2]).tolist(),
        **_heading(view),
    }


def _heading(view: View) -> dict[str, float]:
    """Return the angles by which a camera is turned to the left and down."""
    _, down, forward = view.rotation
    pitch = math.asin(np.clip(-forward[1], -1, 1))
    # A camera that looks straight down has no heading but that of its image's top.
    x, _, z = forward if abs(pitch) < NEARLY_VERTICAL else down * forward[1]
    return {"yaw": math.atan2(-x, -z), "pitch": pitch}


def _outermost(points: np.ndarray) -> np.ndarray:
    """Return the farthest point in each of many directions. SciPy's exact hull would take 0.3 s to import."""
    steps = np.arange(-DIRECTION_STEPS, DIRECTION_STEPS + 1.0)
    directions = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    table = np.ascontiguousarray(points.T, float)
    return points[sorted({int((way @ table).argmax()) for way in directions if np.abs(way).max() == DIRECTION_STEPS})]


def _overview(model: Reconstruction, outlines: np.ndarray) -> dict[str, Any]:
    """Return the opening view's direction, from behind and above the middle camera, and the points that it shows."""
    if model.mesh:
        points = _thinned(np.concatenate([patch.vertices for patch in model.mesh]))
    else:
        distances = np.linalg.norm(model.sparse.points - np.median(model.sparse.points, axis=0), axis=1)
        points = model.sparse.points[distances <= FARTHEST * np.quantile(distances, BULK)]
    points = np.concatenate([points, outlines.reshape(-1, 3)])
    points = points[np.isfinite(points).all(axis=1)]
    heading = _heading(model.views[len(model.views) // 2])
    outline = _outermost(points)
    return {**heading, "pitch": float(np.clip(heading["pitch"], *OVERVIEW_PITCH)), "outline": outline.tolist()}
