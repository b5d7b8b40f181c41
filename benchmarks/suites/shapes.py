"""`fit` for transforms, round shapes and regressions.

Errors are the mean distance of the exact points from the answer. Peers get a threshold of three times the noise,
and stop at the same confidence where they can; pyRANSAC-3D cannot, and gets as many samples as that takes.
"""

import contextlib
import math
from functools import partial

import numpy as np
from harness import Case

import outvote as ov

NOISE, OUTLIERS, CONFIDENCE = 0.5, 0.4, 0.99
THRESHOLD = 3 * NOISE


def opencv(function, scene):
    import cv2

    matrix = getattr(cv2, function)(*scene.data, ransacReprojThreshold=THRESHOLD * 2**0.5)[0]
    return ov.Affine(np.vstack([matrix, (0, 0, 1)]))


def pycolmap_rigid(scene):
    import pycolmap

    options = pycolmap.RANSACOptions(max_error=THRESHOLD * 2**0.5, confidence=CONFIDENCE, min_num_trials=0)
    answer = pycolmap.estimate_rigid3d_robust(*scene.data, options)
    matrix = (answer["tgt_from_src"] if isinstance(answer, dict) else answer).matrix()
    return ov.Rigid(matrix[:, :3], matrix[:, 3])


def scikit_image(kind, size, scene):
    from skimage import measure

    options = {"max_trials": 1000, "stop_probability": CONFIDENCE, "rng": 0}
    with np.errstate(all="ignore"):
        model = measure.ransac(scene.data[0], getattr(measure, kind), size, THRESHOLD, **options)[0]
    if kind == "CircleModel":
        return ov.Circle(model.center, model.radius)
    return ov.Ellipse(model.center, model.axis_lengths, math.degrees(model.theta))


def pyransac3d(kind, size, scene):
    import pyransac3d

    samples = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - (1 - OUTLIERS) ** size))
    with contextlib.redirect_stdout(None):
        found = getattr(pyransac3d, kind)().fit(scene.data[0], THRESHOLD, samples)
    if kind == "Sphere":
        return ov.Sphere(found.center, found.radius)
    return ov.Cylinder(found.center, found.axis, found.radius)


def scikit_learn(scene):
    from sklearn.linear_model import RANSACRegressor

    line = RANSACRegressor(residual_threshold=THRESHOLD, max_trials=10_000, random_state=0).fit(*scene.data).estimator_
    return ov.Regression(line.coef_, line.intercept_)


def map_error(scene, model):
    misses = model(scene.exact[0]) - scene.exact[1]
    return np.linalg.norm(misses.reshape(len(misses), -1), axis=1).mean()


def shape_error(scene, model):
    offsets = scene.exact[0][:1000] - (model.point if isinstance(model, ov.Cylinder) else model.center)
    if isinstance(model, ov.Ellipse):
        on_circle = offsets @ np.linalg.inv(model.axes)
        slopes = np.linalg.norm(on_circle @ np.linalg.inv(model.axes).T, axis=1)
        return np.abs((np.linalg.norm(on_circle, axis=1) - 1) / slopes).mean()
    across = np.cross(offsets, model.direction) if isinstance(model, ov.Cylinder) else offsets
    return np.abs(np.linalg.norm(across, axis=1) - model.radius).mean()


make = ov.synthetic
JOBS = [
    ("Affine", make.affine, "OpenCV", partial(opencv, "estimateAffine2D"), map_error),
    ("Similarity", make.similarity, "OpenCV", partial(opencv, "estimateAffinePartial2D"), map_error),
    ("Rigid in 3D", partial(make.rigid, dimension=3), "pycolmap", pycolmap_rigid, map_error),
    ("Circle", make.circle, "scikit-image", partial(scikit_image, "CircleModel", 3), shape_error),
    ("Ellipse", make.ellipse, "scikit-image", partial(scikit_image, "EllipseModel", 5), shape_error),
    ("Sphere", make.sphere, "pyRANSAC-3D", partial(pyransac3d, "Sphere", 4), shape_error),
    ("Cylinder", make.cylinder, "pyRANSAC-3D", partial(pyransac3d, "Cylinder", 5), shape_error),
    ("Regression on 10 columns", partial(make.regression, features=10), "scikit-learn", scikit_learn, map_error),
]
SIZES = {"Ellipse": (30, 100, 1_000), "Regression on 10 columns": (100, 10_000, 100_000)}


def cases():
    for job, generator, peer_name, peer, error in JOBS:
        for count in SIZES.get(job, (100, 1_000, 10_000)):
            outliers = 0.2 if peer is scikit_learn else OUTLIERS
            scene = generator(count, outliers=outliers, noise=NOISE, seed=count)
            yield Case(
                f"fit {job}",
                f"{count:,} rows, {outliers:.0%} outliers",
                lambda scene=scene: fit.model if (fit := ov.fit(scene.family, *scene.data)) else None,
                {peer_name: partial(peer, scene)},
                partial(error, scene),
            )
