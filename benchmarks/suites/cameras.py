"""Poses, the OpenCV adapter and triangulation. Errors are those of the rotation in degrees, or in world units."""

import importlib
from dataclasses import replace
from functools import partial

import numpy as np
from harness import Case, averaged
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.adapters import opencv as adapter

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
DISTORTION = np.array([-0.25, 0.08, 0.001, -0.002])
SIZES = 100, 1_000, 10_000
OUTLIERS = 0.5
THRESHOLD = 2.0  # the peers are told the noise: four standard deviations

FEW_INPUTS = "At this size the error is a mean of a few inputs, and varies by a third between such draws."
LENS = "NumPy first prepares each pixel's local pinhole, which takes as long as so small a fit."
CHECKS = "Checking and converting cameras and poses takes the same time at any size."


def turn_error(truth, rotation):
    return np.degrees(Rotation.from_matrix(rotation @ truth.rotation.T).magnitude())


def our_rotation(scene):
    fit = ov.fit(scene.family, *scene.data)
    # Some motions leave the focal length open, but not the rotation.
    return fit.model.rotation if fit or isinstance(fit.model, (ov.RotationAndFocal, ov.RelativePoseAndFocal)) else None


def poselib_rotation(name, scene, distortion):
    parameters = [900, 900, 512, 384, *([] if distortion is None else distortion)]
    camera = {"model": "PINHOLE" if distortion is None else "OPENCV", "width": 1, "height": 1, "params": parameters}
    options = {"max_epipolar_error": THRESHOLD, "max_reproj_error": THRESHOLD, "min_iterations": 100}
    cameras = [camera] * (2 if name == "relative_pose" else 1)
    return getattr(importlib.import_module("poselib"), f"estimate_{name}")(*scene.data, *cameras, options)[0].R


def opencv_relative(scene, distortion):
    import cv2

    essential, _ = cv2.findEssentialMat(*scene.data, K, distortion, K, distortion, cv2.USAC_MAGSAC, 0.999, THRESHOLD)
    return min(cv2.decomposeEssentialMat(essential)[:2], key=partial(turn_error, scene.model))


def opencv_absolute(scene, distortion, module="cv2"):
    solve = importlib.import_module(module).solvePnPRansac
    _, turn, _, _ = solve(*scene.data[::-1], K, distortion, reprojectionError=THRESHOLD)
    return Rotation.from_rotvec(turn.ravel()).as_matrix()


def colmap_pose_and_focal(scene):
    import pycolmap

    camera = pycolmap.Camera(model="SIMPLE_PINHOLE", width=1024, height=768, params=[1200, *K[:2, 2]])
    options = {"estimate_focal_length": True, "ransac": {"max_error": THRESHOLD, "min_num_trials": 10}}
    answer = pycolmap.estimate_and_refine_absolute_pose(*scene.data, camera, options, {"refine_focal_length": True})
    return answer["cam_from_world"].rotation.matrix()


def rotation_case(job, scene, peers, reason=""):
    size = f"{len(scene.inliers):,} matches, {OUTLIERS:.0%} outliers"
    return Case(job, size, partial(our_rotation, scene), peers, partial(turn_error, scene.model), reason)


def pose_case(name, distortion, count, seed):
    scene = getattr(ov.synthetic, name)(count, outliers=OUTLIERS, camera=ov.Camera(K, distortion), seed=1000 + seed)
    peers = {
        "OpenCV": partial(opencv_relative if name == "relative_pose" else opencv_absolute, scene, distortion),
        "PoseLib": partial(poselib_rotation, name, scene, distortion),
    }
    reason = FEW_INPUTS if count == SIZES[-1] else "" if distortion is None else LENS
    return rotation_case(
        f"fit {type(scene.model).__name__}{'' if distortion is None else ', distorted'}", scene, peers, reason
    )


def uncommon_case(make, focal_known, count, seed):
    scene = make(count, outliers=OUTLIERS, camera=K, focal_known=focal_known, seed=1000 + seed)
    peers = {"pycolmap": partial(colmap_pose_and_focal, scene)} if make is ov.synthetic.absolute_pose else {}
    return rotation_case(f"fit {type(scene.model).__name__}", scene, peers)


def relative_pose_and_focal(count, seed):
    scene = ov.synthetic.relative_pose(count, outliers=OUTLIERS, camera=K, seed=1000 + seed)
    scene = replace(scene, family=ov.RelativePoseAndFocal.given(K[:2, 2]))
    return rotation_case("fit RelativePoseAndFocal", scene, {})


def adapter_case(count, seed):
    scene = ov.synthetic.absolute_pose(count, outliers=OUTLIERS, seed=1000 + seed)
    ours, theirs = (partial(opencv_absolute, scene, None, module) for module in (adapter.__name__, "cv2"))
    return replace(rotation_case("adapter solvePnPRansac", scene, {"OpenCV": theirs}), ours=ours)


def triangulation_case(count, seed):
    scene = ov.synthetic.relative_pose(count, outliers=0, seed=1000 + seed)
    ours = partial(ov.geometry.triangulate, K, [None, scene.model])
    truth = ours(scene.exact)

    def opencv():
        import cv2

        second = K @ np.c_[scene.model.rotation, scene.model.translation]
        points = cv2.triangulatePoints(K @ np.eye(3, 4), second, *(x.T for x in scene.data))
        return (points[:3] / points[3]).T

    def error(points):
        return np.median(np.linalg.norm(points - truth, axis=1))

    return Case("triangulate", f"{count:,} matches", partial(ours, scene.data), {"OpenCV": opencv}, error, CHECKS)


def cases():
    makers = [
        partial(pose_case, name, lens) for name in ("relative_pose", "absolute_pose") for lens in (None, DISTORTION)
    ]
    makers += [partial(uncommon_case, ov.synthetic.absolute_pose, False)]
    makers += [partial(uncommon_case, ov.synthetic.rotation, focal_known) for focal_known in (True, False)]
    for make in (*makers, relative_pose_and_focal, adapter_case, triangulation_case):
        yield from (averaged(partial(make, count)) for count in SIZES)
