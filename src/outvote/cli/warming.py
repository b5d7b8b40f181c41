"""Small problems that lead every model along every path that has compiled code of its own."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import outvote as ov
from outvote.cli.given import model_names
from outvote.consensus.estimator import CAPACITY, compile_ahead
from outvote.fitting.arguments import as_arrays, as_family

PINHOLE = [[900, 0, 512], [0, 900, 384], [0, 0, 1]]
# Arguments of the generators that change a family's formulas, with their usual values.
VARIANTS: dict[str, list[Any]] = {
    "dimension": [2, 3],
    "degree": [1, 3],
    "features": [1, 2],
    "focal_known": [False],
    "normals": [True],
    "camera": [ov.Camera(PINHOLE, (-0.1, 0.01, 0, 0)), ov.Camera.fisheye(PINHOLE, (0, 0, 0, 0))],
}


def warm_models() -> None:
    for generate in ov.io.progress(list(_generators()), "Compiling models"):
        scene = generate()
        _warm(scene.family, scene.data)
        ov.fit(scene.family, *generate(outliers=1.0).data)
        if hasattr(scene.model, "radius"):
            known = {"normals": True} if len(scene.data) > 1 else {}
            _warm(scene.model.given(radii=scene.model.radius, **known), scene.data)
    scene = ov.synthetic.plane()
    for angle in (10, 0):
        _warm(ov.Plane.given(normal=scene.model.normal, max_angle=angle), scene.data)
    for generate in (ov.synthetic.plane, ov.synthetic.homography, partial(ov.synthetic.fundamental, coplanar=1.0)):
        for scene in generate(), generate(CAPACITY + 1):
            for dtype in (np.float32, np.float64):
                ov.fit(scene.family, *(array.astype(dtype) for array in scene.data))
    x1, x2 = (scene := ov.synthetic.relative_pose(outliers=0)).data
    ov.geometry.triangulate(PINHOLE, [None, scene.model], [x1, x2])
    ov.linear_fundamental(x1, x2)


def _generators() -> Iterator[Callable[..., Any]]:
    for name in model_names():
        yield (generate := getattr(ov.synthetic, name.replace("-", "_")))
        for argument in inspect.signature(generate).parameters:
            yield from (partial(generate, **{argument: value}) for value in VARIANTS.get(argument, ()))


def _warm(model: Any, data: Any) -> None:
    """Compile a fit, and the formulas that only degenerate data would call for."""
    _ = ov.fit(model, *data, quality=np.arange(len(data[0]))).covariance
    compile_ahead(as_arrays(as_family(model), data)[0])
