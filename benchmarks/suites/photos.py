"""Matching descriptors and stitching, on rendered photos."""

from functools import partial

import numpy as np
from harness import Case
from scipy.spatial.transform import Rotation

import outvote as ov


def opencv_match(first, second, matcher):
    import cv2

    neighbours = getattr(cv2, matcher)().knnMatch(first.descriptors, second.descriptors, k=2)
    return np.array([(a.queryIdx, a.trainIdx) for a, b in neighbours if a.distance < 0.9 * b.distance])


def our_match(first, second):
    return ov.features.match(first, second).pairs


def share_wrong(views, first, second, pairs):
    truth = views[1].project(views[0].unproject(first.points[pairs[:, 0]]))
    return 1 - np.mean(np.linalg.norm(truth - second.points[pairs[:, 1]], axis=1) < 3)


def opencv_stitch(images):
    import cv2

    return cv2.Stitcher_create().stitch(images)[1]


def pan(count, size):
    (start,) = ov.synthetic.render_views(1)
    turns = Rotation.from_euler("z", 28 * (np.arange(count)[:, None] - count // 2), degrees=True).as_matrix()
    poses = [(rotation, -rotation @ start.center) for rotation in start.rotation @ turns]
    return [view.image for view in ov.synthetic.render_views(size=size, poses=poses)]


def cases():
    views = ov.synthetic.render_views(2, size=(1600, 1200))
    features = [ov.features.sift(view.image, 10_000) for view in views]
    for count in 200, 2000, 10_000:
        pair = [each[:count] for each in features]
        peers = {f"OpenCV {name}": partial(opencv_match, *pair, name) for name in ("BFMatcher", "FlannBasedMatcher")}
        size = f"{len(pair[0]):,} features"
        yield Case("match SIFT", size, partial(our_match, *pair), peers, partial(share_wrong, views, *pair))
    for count, size in (2, (480, 360)), (4, (1200, 900)), (8, (2400, 1800)):
        images = pan(count, size)
        label, peers = f"{count} photos of {size[0]}×{size[1]}", {"OpenCV": partial(opencv_stitch, images)}
        yield Case("stitch", label, partial(ov.panorama.stitch, images), peers)
