"""Real matches with ground truth, from the folder given as `--data`. Each row runs a whole file.

A file holds arrays under keys `case:field`. `pairs.npz` has x1, x2, quality, K1, K2, R and t, and
`homographies.npz` has x1, x2, quality, check1 and check2. The error is one less the area under the recall
curve: of the pose up to 5°, and of the transfer error up to 10 pixels.
"""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import Case
from scipy.spatial.transform import Rotation

import outvote as ov


def read(path):
    cases = defaultdict(dict)
    for key, values in np.load(path).items():
        name, _, field = key.rpartition(":")
        cases[name][field] = values.astype(float)
    for case in cases.values():  # OpenCV's PROSAC expects the best first
        order = np.argsort(-case["quality"])
        case |= {field: case[field][order] for field in ("x1", "x2", "quality")}
    return list(cases.values())


def pose_error(case, matrix):
    left, _, right = np.linalg.svd(case["K2"].T @ matrix @ case["K1"])
    left, right = left * np.linalg.det(left), right * np.linalg.det(right)
    quarter = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    turn = min(Rotation.from_matrix(case["R"].T @ left @ w @ right).magnitude() for w in (quarter, quarter.T))
    heading = np.arccos(min(abs(left[:, 2] @ case["t"].ravel()) / np.linalg.norm(case["t"]), 1))
    return np.degrees(max(turn, heading)) / 5


def transfer_error(case, matrix):
    return np.linalg.norm(ov.Homography(matrix)(case["check1"]) - case["check2"], axis=1).mean() / 10


def opencv(function, flag, threshold):
    def run(case):
        import cv2

        options = {"maxIters": 10_000, "confidence": 0.9999}
        return getattr(cv2, function)(case["x1"], case["x2"], getattr(cv2, flag), threshold, **options)[0]

    return run


def cases():
    if not (folder := os.environ.get("OUTVOTE_BENCHMARK_DATA")):
        return
    for name, model, error, function, threshold in [
        ("pairs", ov.Fundamental, pose_error, "findFundamentalMat", 0.5),
        ("homographies", ov.Homography, transfer_error, "findHomography", 8.0),
    ]:
        data = read(Path(folder) / f"{name}.npz")

        def loss(answers, data=data, error=error):
            errors = [1 if matrix is None else error(case, matrix) for case, matrix in zip(data, answers, strict=True)]
            return np.fmin(errors, 1).mean()

        for guided, flag in ((True, "USAC_PROSAC"), (False, "USAC_MAGSAC")):

            def ours(case, model=model, guided=guided):
                fit = ov.fit(model, case["x1"], case["x2"], quality=case["quality"] if guided else None)
                return fit.model.matrix if fit else None

            peer = opencv(function, flag, threshold)
            yield Case(
                f"fit {model.__name__}",
                f"{len(data)} real pairs, {'with' if guided else 'without'} quality",
                lambda run=ours, data=data: [run(case) for case in data],
                {f"OpenCV {flag}": lambda run=peer, data=data: [run(case) for case in data]},
                loss,
            )
