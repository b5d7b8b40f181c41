"""Shapes and disparities from pixels."""

from itertools import product

import numpy as np
import scores
from suites.stereo import sgbm, share_wrong
from tasks.task import Peer, Task

import outvote as ov

RADII = 8, 160  # everyone is told them


def our_circles(case, seed):
    return [one.model.parameters for one in ov.hough.circles(case.image, radii=RADII)]


def our_ellipses(case, seed):
    models = [one.model for one in ov.hough.ellipses(case.image)]
    return [np.hstack([model.center, model.radii, np.radians(model.angle)]) for model in models]


def our_segments(case, seed):
    return [one.model.parameters for one in ov.hough.segments(case.image)]


def hough_circles(case, seed, blur, edge, perfectness):
    import cv2

    smooth = cv2.GaussianBlur(case.image, (0, 0), blur)
    return cv2.HoughCircles(smooth, cv2.HOUGH_GRADIENT_ALT, 1.5, 5, None, edge, perfectness, *RADII)


def edge_drawing(case, seed):
    import cv2

    (finder := cv2.ximgproc.createEdgeDrawing()).detectEdges(case.image)
    if (found := finder.detectEllipses()) is None:
        return None
    # A row has either a circle's radius or an ellipse's semi-axes, and zeros for the other.
    centers, radii, semi_axes, degrees = np.hsplit(found.reshape(-1, 6), [2, 3, 5])
    return np.hstack([centers, radii + semi_axes, np.radians(degrees)])


def lsd(case, seed):
    import cv2

    return cv2.createLineSegmentDetector().detect(case.image)[0]


def hough_segments(case, seed, edge, votes):
    import cv2

    smooth = cv2.GaussianBlur(case.image, (0, 0), 1)
    return cv2.HoughLinesP(cv2.Canny(smooth, edge / 2, edge), 1, np.radians(1), votes, None, 10, 3)


def our_disparity(case, seed):
    return ov.stereo.disparity(case.left, case.right, max_disparity=int(case.max_disparity))


def opencv_disparity(case, seed, block, mode):
    return sgbm(case.left, case.right, int(case.max_disparity), block, mode)


CIRCLE_GRID = list(product((0.7, 1.5), (50, 100, 200, 300), (0.5, 0.7, 0.8, 0.9, 0.95)))
TASKS = [
    Task(
        "Circles",
        "circles",
        "F1",
        scores.circle_f1,
        our_circles,
        [Peer("OpenCV GRADIENT_ALT", "cv2", hough_circles, [(0.7, 300, 0.9)], CIRCLE_GRID)],
    ),
    Task(
        "Ellipses",
        "ellipses",
        "F1",
        scores.ellipse_f1,
        our_ellipses,
        [Peer("OpenCV EdgeDrawing", "cv2.ximgproc", edge_drawing)],
    ),
    Task(
        "Line segments",
        "segments",
        "F1 by length",
        scores.segment_f1,
        our_segments,
        [
            Peer("OpenCV LSD", "cv2", lsd),
            Peer("OpenCV HoughLinesP", "cv2", hough_segments, [(40, 60)], list(product((40, 80, 160), (15, 30, 60)))),
        ],
    ),
    Task(
        "Stereo",
        "stereo",
        "share within 1 px",
        lambda case, found: 1 - share_wrong(case.disparity, found),
        our_disparity,
        [
            Peer(
                "OpenCV SGBM",
                "cv2",
                opencv_disparity,
                [(3, "SGBM_3WAY")],
                list(product((1, 3, 5), ("SGBM_3WAY", "HH"))),
            )
        ],
    ),
]
