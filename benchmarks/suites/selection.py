"""`select`, whose error is the share of wrong choices, and the estimates that build on a fit or on clean matches.

Their errors are the mean distance, in pixels, of exact points from the answer.
"""

from functools import partial

import numpy as np
from harness import Case, averaged

import outvote as ov

NOISE, COUNTS = 0.5, (100, 1_000, 10_000)
F_OR_H = [ov.Fundamental, ov.Homography]
TWO_VIEWS = [*F_OR_H, ov.AffineFundamental, ov.Affine, ov.QuadraticTransform]
SCENES = {
    "a volume": ov.synthetic.fundamental,
    "a plane": ov.synthetic.homography,
    "a volume with 85% on a plane": partial(ov.synthetic.fundamental, coplanar=0.85),
}


def colmap(x1, x2):
    import pycolmap

    camera = pycolmap.Camera(model="SIMPLE_PINHOLE", width=1024, height=768, params=[1200, 512, 384])
    options = pycolmap.TwoViewGeometryOptions(ransac={"max_error": 4 * NOISE, "confidence": 0.99, "random_seed": 0})
    matches = np.arange(len(x1), dtype=np.uint32).repeat(2).reshape(-1, 2)
    found = pycolmap.estimate_two_view_geometry(camera, x1, camera, x2, matches, options)
    kind = pycolmap.TwoViewGeometryConfiguration(found.config)
    return {"UNCALIBRATED": ov.Fundamental, "PLANAR_OR_PANORAMIC": ov.Homography}.get(kind.name, type(None))


def choice(job, kinds, criterion, name, generate, count, seed):
    scene = generate(count, outliers=0.4, seed=seed)
    return Case(
        f"select {job}",
        f"{count:,} rows of {name}, 40% outliers",
        lambda: type(ov.select(kinds, *scene.data, criterion=criterion).best.model),
        {"pycolmap": partial(colmap, *scene.data)} if (kinds, criterion) == (F_OR_H, "auto") else {},
        lambda kind: float(kind is not type(scene.model)),
    )


def epipolar_error(scene, model):
    lines = model.epipolar_lines(scene.exact[0])
    return np.abs((lines[:, :2] * scene.exact[1]).sum(axis=1) + lines[:, 2]).mean()


def correction(count, seed):
    scene = ov.synthetic.homography(count, outliers=0.4, seed=seed)
    fit, exact = ov.fit(ov.Homography, *scene.data), np.hstack(scene.exact)
    return Case(
        "errors_in_variables",
        f"{count:,} matches, 40% outliers",
        lambda: np.hstack(ov.errors_in_variables(fit, *scene.data).points),
        error=lambda points: np.linalg.norm(points - exact, axis=1)[scene.inliers].mean(),
    )


def with_prior(count, seed):
    scene = ov.synthetic.fundamental(2 * count, outliers=0.4, seed=seed)
    earlier, now = ([view[half::2] for view in scene.data] for half in range(2))
    prior = ov.Prior(ov.fit(ov.Fundamental, *earlier))
    return Case(
        "fit Fundamental with a prior",
        f"{count:,} matches, 40% outliers",
        lambda: ov.fit(ov.Fundamental, *now, prior=prior).model,
        error=partial(epipolar_error, scene),
    )


def eight_point(count, seed):
    scene = ov.synthetic.fundamental(count, outliers=0, seed=seed)

    def opencv():
        import cv2

        return cv2.findFundamentalMat(*scene.data, cv2.FM_8POINT)[0]

    return Case(
        "linear_fundamental",
        f"{count:,} matches, no outliers",
        lambda: ov.linear_fundamental(*scene.data).matrix,
        {"OpenCV": opencv},
        lambda matrix: epipolar_error(scene, ov.Fundamental(matrix)),
        "On so few matches, the calls from Python take most of the time of both.",
    )


def cases():
    for count in COUNTS:
        for name, generate in SCENES.items():
            yield averaged(partial(choice, "F or H", F_OR_H, "auto", name, generate, count))
    for job, kinds, criterion, name, generate in [
        ("F or H by evidence", F_OR_H, "evidence", "a volume", ov.synthetic.fundamental),
        ("of five relations", TWO_VIEWS, "auto", "an affine map", ov.synthetic.affine),
        ("of three curves", [ov.Line, ov.Circle, ov.Conic], "auto", "a circle", ov.synthetic.circle),
    ]:
        for count in COUNTS:
            yield averaged(partial(choice, job, kinds, criterion, name, generate, count))
    for make in correction, with_prior, eight_point:
        for count in COUNTS:
            yield averaged(partial(make, count))
