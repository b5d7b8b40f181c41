"""Plot error against time for the fundamental matrix: outvote on its defaults, and peers over a range of thresholds."""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import poselib
from processes import keep_to_one_core
from suites.models import distance

import outvote as ov

THRESHOLDS = (0.5, 1.0, 2.0, 4.0)
WORST = 2.0  # pixels that a failure counts as


def opencv(flag):
    return lambda x1, x2, threshold: cv2.findFundamentalMat(x1, x2, flag, threshold, 0.999, 10_000)[0]


def pose_lib(x1, x2, threshold):
    return poselib.estimate_fundamental(x1, x2, {"max_epipolar_error": threshold, "max_iterations": 10_000})[0]


def outvote(x1, x2, _):
    return fit.model.matrix if (fit := ov.fit(ov.Fundamental, x1, x2)) else None


def measure(run, threshold, scenes):
    start = time.perf_counter()
    answers = [run(*scene.data, threshold) for scene in scenes]
    milliseconds = 1e3 * (time.perf_counter() - start) / len(scenes)
    errors = [
        WORST if matrix is None else distance(scene, ov.Fundamental(matrix[:3]))
        for scene, matrix in zip(scenes, answers, strict=True)
    ]
    return milliseconds, np.minimum(errors, WORST).mean()


def main():
    keep_to_one_core()
    cv2.setNumThreads(1)
    noises, shares = (0.25, 0.5, 1.0), (0.2, 0.35, 0.5, 0.65)
    scenes = [ov.synthetic.fundamental(1000, outliers=shares[i % 4], noise=noises[i % 3], seed=i) for i in range(36)]
    measure(outvote, None, scenes)  # compiles
    peers = {"OpenCV RANSAC": opencv(cv2.FM_RANSAC), "OpenCV MAGSAC": opencv(cv2.USAC_MAGSAC), "PoseLib": pose_lib}
    with ov.plot.figure(sys.argv[1], (7, 4.2), 110) as figure:
        axes = figure.subplots()
        for name, run in peers.items():
            points = [measure(run, threshold, scenes) for threshold in THRESHOLDS]
            axes.plot(*np.transpose(points), "o-", label=name)
            for threshold, point, rise in zip(THRESHOLDS, points, (-10, 4, -10, 4), strict=True):
                axes.annotate(f"{threshold:g} px", point, (4, rise), textcoords="offset points", fontsize=7)
        axes.plot(*measure(outvote, None, scenes), "*", color="black", markersize=16, label="outvote, no threshold")
        axes.set(xscale="log", yscale="log", xlabel="milliseconds for 1,000 matches", ylabel="mean error, pixels")
        axes.margins(0.1)
        axes.legend()
    print(f"\n### Error against time\n\n![The fundamental matrix of {len(scenes)} scenes]({Path(sys.argv[1]).name})")


if __name__ == "__main__":
    main()
