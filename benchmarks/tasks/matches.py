"""One model from real matches, or none from those of unrelated photos."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import scores
from dataset import as_matches
from tasks import match_peers
from tasks.task import Peer, Task, pose_of, verdict

import outvote as ov

QUICK, LONG = 1_000, 10_000  # limits on samples
EPIPOLAR_GRID = list(product((0.35, 0.5, 0.75, 1.0, 1.5, 3.0), (QUICK, LONG)))
REPROJECTION_GRID = list(product((1.0, 2.0, 4.0, 8.0), (QUICK, LONG)))
MODULES = {"PoseLib": "poselib", "SupeRANSAC": "pysuperansac"}
OPENCV_METHODS = {"RANSAC": "RANSAC", "AP3P": "SOLVEPNP_AP3P"}


def peers(kind, settings):
    def peer(name):
        if name.startswith("OpenCV"):
            method = name.split()[1]
            module, run = "cv2", partial(match_peers.opencv, OPENCV_METHODS.get(method, f"USAC_{method}"))
        else:
            module = MODULES.get(name, name)
            run = getattr(match_peers, module)
        grid = EPIPOLAR_GRID if kind in ("fundamental", "relative_pose") else REPROJECTION_GRID
        return Peer(name, module, partial(run, kind), settings[name], grid)

    return [peer(name) for name in settings]


def ranked(cases, folder):
    return [as_matches(case) for case in cases]


def our_matrix(model, case, seed):
    return verdict(ov.fit(model, case.x1, case.x2, quality=case.quality, seed=seed), lambda model: model.matrix)


def our_relative_pose(case, seed):
    model = ov.RelativePose.given(case.K1, case.K2)
    return verdict(ov.fit(model, case.x1, case.x2, quality=case.quality, seed=seed), pose_of)


def our_absolute_pose(case, seed):
    return verdict(ov.fit(ov.AbsolutePose.given(case.K), case.x, case.X, quality=case.quality, seed=seed), pose_of)


FUNDAMENTAL = Task(
    "Fundamental matrix",
    "pairs",
    "pose AUC@5°",
    scores.auc(scores.fundamental_error, 5),
    partial(our_matrix, ov.Fundamental),
    peers(
        "fundamental",
        {
            "OpenCV ACCURATE": [(0.5, LONG), (0.35, QUICK)],
            "OpenCV MAGSAC": [(0.5, LONG)],
            "OpenCV PROSAC": [(0.35, LONG), (1.0, QUICK)],
            "PoseLib": [(0.5, LONG)],
            "SupeRANSAC": [(0.75, QUICK)],
            "fastpose": [],
            "pycolmap": [],
            "pydegensac": [],
        },
    ),
    ranked,
    is_wrong=lambda case, matrix: not scores.fundamental_error(case, matrix) <= 15,
    only_ok=True,
)
HOMOGRAPHY = Task(
    "Homography",
    "homographies",
    "transfer AUC@10px",
    scores.auc(scores.transfer_error, 10),
    partial(our_matrix, ov.Homography),
    peers(
        "homography",
        {
            "OpenCV ACCURATE": [(4.0, LONG)],
            "OpenCV MAGSAC": [(8.0, LONG)],
            "OpenCV PROSAC": [(8.0, LONG)],
            "OpenCV RANSAC": [(8.0, QUICK)],
            "PoseLib": [(8.0, LONG)],
            "SupeRANSAC": [(8.0, QUICK)],
            "fastpose": [(8.0, LONG)],
            "pydegensac": [(1.0, LONG)],
        },
    ),
    ranked,
    only_ok=True,
)
RELATIVE_POSE = Task(
    "Relative pose",
    "pairs",
    "pose AUC@5°",
    scores.auc(scores.relative_pose_error, 5),
    our_relative_pose,
    peers(
        "relative_pose",
        {
            "OpenCV MAGSAC": [(0.5, LONG), (0.5, QUICK)],
            "OpenCV PROSAC": [(0.35, LONG), (0.5, QUICK)],
            "PoseLib": [(0.75, LONG), (0.75, QUICK)],
            "SupeRANSAC": [],
            "fastpose": [(0.75, LONG)],
        },
    ),
    ranked,
    is_wrong=lambda case, pose: not scores.relative_pose_error(case, pose) <= 15,
    only_ok=True,
)
ABSOLUTE_POSE = Task(
    "Absolute pose",
    "poses",
    "position AUC@0.5m",
    scores.auc(scores.position_error, 0.5),
    our_absolute_pose,
    peers(
        "absolute_pose",
        {
            "OpenCV AP3P": [(4.0, LONG)],
            "PoseLib": [(4.0, QUICK)],
            "fastpose": [(4.0, LONG), (8.0, QUICK)],
            "pycolmap": [(8.0, LONG)],
        },
    ),
    ranked,
    only_ok=True,
)
SINGLE_MODELS = [FUNDAMENTAL, HOMOGRAPHY, RELATIVE_POSE, ABSOLUTE_POSE]


def without_quality(task):
    """PROSAC has nothing to go by here."""
    return replace(
        task,
        prepare=lambda cases, folder: [as_matches(case, ranked=False) for case in cases],
        peers=[peer for peer in task.peers if "PROSAC" not in peer.name],
    )


def wider_tasks():
    """The best threshold differs from scene to scene, so the leading peers run at three."""
    quick, long = (list(product((0.35, 0.75, 1.5), [samples])) for samples in (QUICK, LONG))
    leaders = {"OpenCV PROSAC": quick, "PoseLib": long}
    for task, rivals in (
        (RELATIVE_POSE, peers("relative_pose", leaders | {"OpenCV MAGSAC": quick})),
        (FUNDAMENTAL, peers("fundamental", leaders | {"OpenCV ACCURATE": quick, "SupeRANSAC": quick})),
    ):
        for matcher in "SIFT", "learned", "dense":
            title, file = f"{task.title}, {matcher}", f"pairs_{matcher.lower()}"
            yield replace(task, title=title, file=file, peers=rivals, only_ok=False)
    yield replace(
        ABSOLUTE_POSE,
        file="poses_wild",
        metric="viewpoint AUC@2°",
        score=scores.auc(scores.viewpoint_error, 2),
        peers=peers("absolute_pose", dict.fromkeys(["PoseLib", "fastpose"], list(product((2.0, 4.0, 8.0), [QUICK])))),
        is_wrong=lambda case, pose: not scores.viewpoint_error(case, pose) <= 10,
        only_ok=False,
    )


def we_refuse(case, seed):
    """A doubted model is no refusal."""
    return all(our_matrix(model, case, seed).answer is None for model in (ov.Fundamental, ov.Homography))


def opencv_refuses(case, seed, fewest_inliers):
    import cv2

    _, mask = cv2.findFundamentalMat(case.x1, case.x2, cv2.USAC_MAGSAC, 0.5, match_peers.CONFIDENCE, QUICK)
    return mask is None or np.count_nonzero(mask) < fewest_inliers


def colmap_refuses(case, seed):
    import pycolmap

    def guessed_camera(width, height):
        lens = [1.2 * width, width / 2, height / 2]
        return pycolmap.Camera(model="SIMPLE_PINHOLE", width=width, height=height, params=lens)

    first, second = (guessed_camera(*size) for size in case.size.reshape(2, 2).tolist())
    indices = np.indices((len(case.x1), 2), np.uint32)[0]
    return not len(pycolmap.estimate_two_view_geometry(first, case.x1, second, case.x2, indices).inlier_matches)


UNRELATED = Task(
    "Unrelated photos",
    "unrelated",
    "share refused",
    lambda case, refused: float(refused),
    we_refuse,
    [
        Peer("OpenCV, at least n inliers", "cv2", opencv_refuses, [(15,), (30,)]),
        Peer("pycolmap", "pycolmap", colmap_refuses),
    ],
    ranked,
)
