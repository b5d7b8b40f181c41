"""The named methods and samplers, each on a task that it is meant for, beside the same method elsewhere.

Errors are the mean distance of the exact points from the answer. Everyone gets the same threshold and confidence.
OpenCV refines what its RANSAC, LMedS and PROSAC find, so ours are polished in those rows.
"""

from functools import partial
from operator import attrgetter

import numpy as np
from harness import Case, averaged

import outvote as ov

NOISE, CONFIDENCE = 0.5, 0.99
COUNTS = 100, 1_000, 10_000
FIXED = "Checking the input and judging the model, which OpenCV omits, take the same time at any size."
CLOSED_FORM = "The peer sums five moments. Ours is the general descent, with a residual for each row and a verdict."
LINEAR = "NumPy builds and solves the linear system, and the model is then judged, which OpenCV omits."
LOCAL = "OpenCV optimizes locally and so stops sooner; ours samples as the paper says, and polishes afterwards."

# The options of `fit`, and the flag of `cv2.findHomography` that does the same, if there is one.
SAMPLING = [
    ({"method": "ransac", "polish": True}, "RANSAC"),
    ({"method": "msac", "polish": True}, "USAC_DEFAULT"),
    ({"method": "lmeds", "polish": True}, "LMEDS"),
    ({"method": "magsac++"}, "USAC_MAGSAC"),
    ({"method": "mlesac"}, None),
    ({"method": "mapsac"}, None),
    ({"method": "minpran"}, None),
    ({"method": "acransac"}, None),
    ({"method": "msac", "sampler": "prosac", "polish": True}, "USAC_PROSAC"),
    ({"method": "mlesac", "sampler": "guided"}, None),
    ({"method": "msac", "sampler": "napsac", "polish": True}, "NAPSAC"),
]
# The distance of `cv2.fitLine` that does the same. For Cauchy and Tukey it has only their nearest kin.
LOSSES = {
    "total_least_squares": "DIST_L2",
    "l1": "DIST_L1",
    "huber": "DIST_HUBER",
    "cauchy": "DIST_FAIR",
    "tukey": "DIST_WELSCH",
}


def opencv_homography(flag, threshold, x1, x2):
    import cv2

    threshold *= 2**0.5  # of the transfer error, which holds the noise of both images
    if flag != "NAPSAC":
        return cv2.findHomography(x1, x2, flag and getattr(cv2, flag), threshold, confidence=CONFIDENCE)[0]
    settings = cv2.UsacParams()
    settings.sampler, settings.threshold = cv2.SAMPLING_PROGRESSIVE_NAPSAC, threshold
    return cv2.findHomography(x1, x2, settings)[0]


def homography(options, flag, count, outliers, seed):
    scene = ov.synthetic.homography(count, outliers=outliers, noise=NOISE, seed=seed)
    quality = np.clip(np.random.default_rng(seed).normal(0.35 + 0.3 * scene.inliers, 0.15), 0, 1)
    order = np.argsort(-quality)  # OpenCV's PROSAC expects the best first
    x1, x2 = (view[order] for view in scene.data)
    guide = {"quality": quality[order]} if options.get("sampler") in ("prosac", "guided") else {}
    threshold = (10 if flag == "USAC_MAGSAC" else 3) * NOISE  # MAGSAC takes a loose upper bound
    scale = {} if options["method"] in ("lmeds", "minpran", "acransac", "least_squares") else {"threshold": threshold}
    return Case(
        " ".join(name if value is True else f"{name} {value}" for name, value in options.items()),
        f"{count:,} matches, {outliers:.0%} outliers",
        lambda: ov.fit(ov.Homography, x1, x2, confidence=CONFIDENCE, **options, **guide, **scale).model.matrix,
        {}
        if flag is None
        else {f"OpenCV {flag or 'least squares'}": partial(opencv_homography, flag, threshold, x1, x2)},
        lambda matrix: np.linalg.norm(ov.Homography(matrix)(scene.exact[0]) - scene.exact[1], axis=1).mean(),
        {0: LINEAR, "NAPSAC": LOCAL}.get(flag, FIXED if count < 10_000 else ""),
    )


def opencv_line(distance, points):
    import cv2

    direction, point = cv2.fitLine(points, getattr(cv2, distance), 0, 0.01, 0.01).reshape(2, 2)
    return point, direction


def line(method, count, seed):
    """Noise with a heavy tail, which is what M-estimators are for."""
    (exact,) = ov.synthetic.line(count, outliers=0, seed=seed).exact
    points = exact + np.random.default_rng(seed).standard_t(3, exact.shape)
    return Case(
        f"method {method}",
        f"{count:,} points of a line, Student's noise",
        lambda: attrgetter("point", "direction")(ov.fit(ov.Line, points, method=method).model),
        {f"OpenCV {LOSSES[method]}": partial(opencv_line, LOSSES[method], points.astype(np.float32))},
        lambda answer: np.abs((exact - answer[0]) @ (answer[1][::-1] * (1, -1))).mean(),
        CLOSED_FORM if method == "total_least_squares" else FIXED if count < 1_000 else "",
    )


def regression(count, seed):
    generator = np.random.default_rng(seed)
    inputs, truth = generator.normal(size=(count, 5)), generator.normal(size=5)
    response = inputs @ truth + 0.1 * generator.standard_t(3, count)

    def scikit_learn():
        from sklearn.linear_model import HuberRegressor

        return HuberRegressor(alpha=0).fit(inputs, response).coef_

    return Case(
        "method huber",
        f"{count:,} rows of 5 regressors, Student's noise",
        lambda: ov.fit(ov.Regression, inputs, response, method="huber").model.coefficients,
        {"scikit-learn": scikit_learn},
        lambda coefficients: np.linalg.norm(coefficients - truth),
    )


def cases():
    for options, flag in SAMPLING:
        for count in COUNTS:
            yield averaged(partial(homography, options, flag, count, 0.7 if "sampler" in options else 0.4))
    for count in COUNTS:
        yield averaged(partial(homography, {"method": "least_squares"}, 0, count, 0.0))
    for method in LOSSES:
        for count in COUNTS:
            yield averaged(partial(line, method, count))
    for count in COUNTS:
        yield averaged(partial(regression, count))
