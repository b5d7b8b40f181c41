"""Other libraries' robust estimators. Each takes a generated scene, and answers with one of outvote's models.

They are told the noise: their threshold is three standard deviations. They stop at outvote's confidence where they
can; pyRANSAC-3D and Open3D get as many samples as that takes.
"""

import contextlib
import math

import numpy as np

import outvote as ov

NOISE, CONFIDENCE, MOST_SAMPLES = 0.5, 0.99, 100_000
THRESHOLD = 3 * NOISE
TRANSFER_THRESHOLD = THRESHOLD * 2**0.5  # both ends of a match are noisy


def samples_for(scene, size):
    return ov.required_samples(size, 1 - scene.inliers.mean(), CONFIDENCE) + 1


def opencv_matrix(flag, scene):
    import cv2

    kind, options = type(scene.model), {"confidence": CONFIDENCE, "maxIters": MOST_SAMPLES}
    find = cv2.findHomography if kind is ov.Homography else cv2.findFundamentalMat
    matrix = find(*scene.data, getattr(cv2, flag), TRANSFER_THRESHOLD, **options)[0]
    return None if matrix is None else kind(matrix[:3])


def poselib_matrix(scene):
    import poselib

    kind = type(scene.model)
    find = poselib.estimate_homography if kind is ov.Homography else poselib.estimate_fundamental
    options = {"max_reproj_error": TRANSFER_THRESHOLD, "max_epipolar_error": THRESHOLD, "min_iterations": 10}
    return kind(find(*scene.data, options | {"success_prob": CONFIDENCE, "max_iterations": MOST_SAMPLES})[0])


def opencv_transform(function, scene):
    import cv2

    matrix = getattr(cv2, function)(*scene.data, ransacReprojThreshold=TRANSFER_THRESHOLD)[0]
    if function == "estimateTranslation2D":
        return ov.Translation(np.ravel(matrix))
    return type(scene.model).from_parts(matrix[:, :2], matrix[:, 2])


def opencv_affine_3d(scene):
    import cv2

    matrix = cv2.estimateAffine3D(*scene.data, ransacThreshold=TRANSFER_THRESHOLD * 1.2)[1]
    return ov.Affine.from_parts(matrix[:, :3], matrix[:, 3])


def pycolmap_transform(function, scene):
    import pycolmap

    options = pycolmap.RANSACOptions(max_error=TRANSFER_THRESHOLD * 1.2, confidence=CONFIDENCE, min_num_trials=0)
    answer = getattr(pycolmap, function)(*scene.data, options)
    matrix = (answer["tgt_from_src"] if isinstance(answer, dict) else answer).matrix()
    return type(scene.model).from_parts(matrix[:, :3], matrix[:, 3])


def scikit_image(kind, size, scene):
    from skimage import measure, transform

    options = {"max_trials": 1000, "stop_probability": CONFIDENCE, "rng": 0}
    with np.errstate(all="ignore"):
        if kind == "EuclideanTransform":
            matrix = measure.ransac(scene.data, getattr(transform, kind), size, TRANSFER_THRESHOLD, **options)[0].params
            return ov.Rigid(matrix[:2, :2], matrix[:2, 2])
        model = measure.ransac(scene.data[0], getattr(measure, kind), size, THRESHOLD, **options)[0]
    if kind == "LineModelND":
        return ov.Line(model.origin, model.direction)
    if kind == "CircleModel":
        return ov.Circle(model.center, model.radius)
    return ov.Ellipse(model.center, model.axis_lengths, math.degrees(model.theta))


def open3d_plane(scene, samples=None):
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(scene.data[0]))
    equation = cloud.segment_plane(THRESHOLD, 3, samples or samples_for(scene, 3))[0]
    return ov.Plane(equation[:3], equation[3])


def pyransac3d(kind, size, scene):
    import pyransac3d

    with contextlib.redirect_stdout(None):
        found = getattr(pyransac3d, kind)().fit(scene.data[0], THRESHOLD, samples_for(scene, size))
    if kind == "Sphere":
        return ov.Sphere(found.center, found.radius)
    return ov.Cylinder(found.center, found.axis, found.radius)


def scikit_learn(scene):
    from sklearn.linear_model import RANSACRegressor

    (x, y), kind = scene.data, type(scene.model)
    terms = x if kind is ov.Regression else np.reshape(x, (-1, 1)) ** [1, 2]
    line = RANSACRegressor(residual_threshold=THRESHOLD, max_trials=10_000, random_state=0).fit(terms, y).estimator_
    return kind(np.ravel(line.coef_), float(np.squeeze(line.intercept_)))
