"""Peers' estimators on real matches. Each takes its kind of model, a case, a seed, a threshold and a limit on samples.

A kind is "homography", "fundamental", "relative_pose" or "absolute_pose". The answer is a matrix or a pose.
OpenCV's named methods and SupeRANSAC take no seed.
"""

import numpy as np

CONFIDENCE, FEWEST_SAMPLES = 0.9999, 100
LETTERS = {"homography": "H", "fundamental": "F"}


def rows(kind, case):
    return (case.x, case.X) if kind == "absolute_pose" else (case.x1, case.x2)


def calibrations(kind, case):
    return [] if kind in LETTERS else [case.K] if kind == "absolute_pose" else [case.K1, case.K2]


def pinholes(kind, case):
    return [
        {"model": "PINHOLE", "width": 1, "height": 1, "params": matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()}
        for matrix in calibrations(kind, case)
    ]


def normalized(pixels, matrix):
    return (pixels - matrix[:2, 2]) / np.diag(matrix)[:2]


def pose_in_front(case, essential, inliers):
    """Some 30 inliers choose among the four poses, since triangulating all would add to the peer's time."""
    import cv2

    voters = inliers[:: len(inliers) // 30 or 1]
    rays = normalized(case.x1[voters], case.K1), normalized(case.x2[voters], case.K2)
    _, rotation, translation, *_ = cv2.recoverPose(essential, *rays, np.eye(3), distanceThresh=1e6)
    return rotation, translation


def opencv(method, kind, case, seed, threshold, samples):
    import cv2

    flag = getattr(cv2, method)
    try:
        if kind == "absolute_pose":
            found, turn, shift, _ = cv2.solvePnPRansac(
                case.X, case.x, case.K, None, None, None, False, samples, threshold, CONFIDENCE, flags=flag
            )
            return (cv2.Rodrigues(turn)[0], shift) if found else None
        if kind == "relative_pose":  # this call takes one calibration for both photos
            x2 = normalized(case.x2, case.K2) * np.diag(case.K1)[:2] + case.K1[:2, 2]
            matrix, mask = cv2.findEssentialMat(case.x1, x2, case.K1, flag, CONFIDENCE, threshold, samples)
            return None if matrix is None else pose_in_front(case, matrix[:3], np.flatnonzero(mask))
        find = cv2.findHomography if kind == "homography" else cv2.findFundamentalMat
        matrix, _ = find(case.x1, case.x2, flag, threshold, confidence=CONFIDENCE, maxIters=samples)
        return None if matrix is None else matrix[:3]
    except cv2.error:  # some failures to find a model are raised
        return None


def poselib(kind, case, seed, threshold, samples):
    import poselib

    options = dict.fromkeys(["max_epipolar_error", "max_reproj_error"], threshold)
    options |= {"min_iterations": FEWEST_SAMPLES, "max_iterations": samples, "seed": seed}
    options["progressive_sampling"] = case.quality is not None
    model, _ = getattr(poselib, f"estimate_{kind}")(*rows(kind, case), *pinholes(kind, case), options)
    return model if kind in LETTERS else (model.R, model.t)


def fastpose(kind, case, seed, threshold, samples):
    from fastpose import estimators

    options = {"max_error": threshold, "min_iterations": FEWEST_SAMPLES, "iterations": samples, "seed": seed}
    model, _ = getattr(estimators, f"estimate_{kind}")(*rows(kind, case), *calibrations(kind, case), **options)
    return model[LETTERS[kind]] if kind in LETTERS else (model["R"], model["t"])


def pysuperansac(kind, case, seed, threshold, samples):
    import pysuperansac

    settings = pysuperansac.RANSACSettings()
    settings.min_iterations, settings.max_iterations = FEWEST_SAMPLES, samples
    settings.confidence, settings.inlier_threshold = CONFIDENCE, threshold
    if (quality := case.quality) is None:
        quality, settings.sampler = [], pysuperansac.SamplerType.Uniform
    name = {"homography": "Homography", "fundamental": "FundamentalMatrix", "relative_pose": "EssentialMatrix"}[kind]
    matrix, inliers, *_ = getattr(pysuperansac, f"estimate{name}")(
        np.hstack(rows(kind, case)), *calibrations(kind, case), case.size, probabilities=quality, config=settings
    )
    if not inliers:
        return None
    return matrix if kind in LETTERS else pose_in_front(case, matrix, inliers)


def pycolmap(kind, case, seed, threshold, samples):
    import pycolmap

    options = {"max_error": threshold, "min_num_trials": FEWEST_SAMPLES, "max_num_trials": samples, "random_seed": seed}
    options = pycolmap.RANSACOptions(**options)
    if kind == "fundamental":
        found = pycolmap.estimate_fundamental_matrix(case.x1, case.x2, options)
        return found["F"] if found else None
    camera = pycolmap.Camera(*pinholes(kind, case))
    found = pycolmap.estimate_and_refine_absolute_pose(case.x, case.X, camera, {"ransac": options})
    return np.hsplit(found["cam_from_world"].matrix(), [3]) if found else None


def pydegensac(kind, case, seed, threshold, samples):
    import pydegensac

    find = pydegensac.findHomography if kind == "homography" else pydegensac.findFundamentalMatrix
    return find(case.x1, case.x2, threshold, CONFIDENCE, samples, seed=seed)[0]
