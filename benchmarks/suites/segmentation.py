"""Several structures, beside peers run in a loop with the right threshold, and motions in tracks."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case

import outvote as ov

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from labels import agreement  # noqa: E402

STRUCTURES = 4


def one_after_another(find_inliers, *data):
    """The loop that peers recommend, told how many structures there are."""
    labels = np.full(len(data[0]), -1)
    for label in range(STRUCTURES):
        rest = np.flatnonzero(labels < 0)
        labels[rest[find_inliers(*(array[rest] for array in data))]] = label
    return labels


def opencv(function, threshold, x1, x2):
    import cv2

    mask = getattr(cv2, function)(x1, x2, cv2.USAC_MAGSAC, threshold, maxIters=10_000, confidence=0.999)[1]
    return [] if mask is None else np.flatnonzero(mask)


def open3d(points):
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).segment_plane(3.0, 3, 1000)[1]


JOBS = [
    (ov.Homography, ov.synthetic.homography, (200, 1_000, 10_000), "OpenCV", partial(opencv, "findHomography", 3.0)),
    (
        ov.Fundamental,
        ov.synthetic.fundamental,
        (400, 1_000, 10_000),
        "OpenCV",
        partial(opencv, "findFundamentalMat", 1.5),
    ),
    (ov.Plane, ov.synthetic.plane, (1_000, 20_000, 200_000), "Open3D", open3d),
]


def labels_of(verb, *arguments):
    return verb(*arguments).labels


def mislabelled(truth, labels):
    return 1 - agreement(truth, labels)


def cases():
    for kind, generate, counts, peer, find in JOBS:
        for count in counts:
            scene = ov.synthetic.combine([generate(count // STRUCTURES, seed=seed) for seed in range(STRUCTURES)])
            ours, loop = (
                partial(labels_of, ov.segment, kind, *scene.data),
                partial(one_after_another, find, *scene.data),
            )
            size = f"{count:,} rows, {STRUCTURES} structures, 30% outliers"
            yield Case(
                f"segment {kind.__name__}", size, ours, {f"{peer} in a loop": loop}, partial(mislabelled, scene.labels)
            )
    for count in 150, 500, 5_000:
        scene = ov.synthetic.tracks(count)
        ours = partial(labels_of, ov.segment_tracks, scene.tracks)
        yield Case(
            "segment_tracks", f"{count:,} tracks, 20 frames, 3 motions", ours, {}, partial(mislabelled, scene.labels)
        )
