"""Poses, three views, triangulation and the OpenCV adapter. Errors are in degrees, pixels or world units."""

import importlib
from functools import partial

import numpy as np
from harness import Case
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.adapters import opencv as adapter

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
DISTORTION = np.array([-0.25, 0.08, 0.001, -0.002])
SIZES = 100, 1_000, 10_000
OUTLIERS = 0.5
THRESHOLD = 2.0  # the peers are told the noise: four standard deviations


def turn_error(truth, rotation):
    return np.degrees(Rotation.from_matrix(rotation @ truth.rotation.T).magnitude())


def our_rotation(scene):
    fit = ov.fit(scene.family, *scene.data)
    return fit.model.rotation if fit else None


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


def pose_cases(count, size):
    for lens, distortion in (("", None), (", distorted", DISTORTION)):
        for name, opencv in (("relative_pose", opencv_relative), ("absolute_pose", opencv_absolute)):
            scene = getattr(ov.synthetic, name)(count, outliers=OUTLIERS, camera=ov.Camera(K, distortion))
            peers = {
                "OpenCV": partial(opencv, scene, distortion),
                "PoseLib": partial(poselib_rotation, name, scene, distortion),
            }
            job = f"fit {type(scene.model).__name__}{lens}"
            yield Case(job, size, partial(our_rotation, scene), peers, partial(turn_error, scene.model))
    for make in (ov.synthetic.absolute_pose, ov.synthetic.rotation):
        scene = make(count, outliers=OUTLIERS, focal_known=False)
        job = f"fit {type(scene.model).__name__}"
        yield Case(job, size, partial(our_rotation, scene), error=partial(turn_error, scene.model))


def adapter_case(count, size):
    scene = ov.synthetic.absolute_pose(count, outliers=OUTLIERS)
    ours, theirs = (partial(opencv_absolute, scene, None, module) for module in (adapter.__name__, "cv2"))
    return Case("adapter solvePnPRansac", size, ours, {"OpenCV": theirs}, partial(turn_error, scene.model))


def trifocal_case(count, size):
    scene = ov.synthetic.trifocal(count, outliers=OUTLIERS)

    def error(model):
        return np.median(np.linalg.norm(model.transfer(*scene.exact[:2]) - scene.exact[2], axis=1))

    return Case("fit Trifocal", size, lambda: ov.fit(ov.Trifocal, *scene.data).model, error=error)


def triangulation_case(count):
    scene = ov.synthetic.relative_pose(count, outliers=0)
    ours = partial(ov.geometry.triangulate, K, [None, scene.model])
    truth = ours(scene.exact)

    def opencv():
        import cv2

        second = K @ np.c_[scene.model.rotation, scene.model.translation]
        points = cv2.triangulatePoints(K @ np.eye(3, 4), second, *(x.T for x in scene.data))
        return (points[:3] / points[3]).T

    def error(points):
        return np.median(np.linalg.norm(points - truth, axis=1))

    return Case("triangulate", f"{count:,} matches", partial(ours, scene.data), {"OpenCV": opencv}, error)


def cases():
    for count in SIZES:
        size = f"{count:,} matches, {OUTLIERS:.0%} outliers"
        yield from pose_cases(count, size)
        yield from (adapter_case(count, size), trifocal_case(count, size), triangulation_case(count))
