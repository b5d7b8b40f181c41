"""Several structures, and motions in tracks. The error is the share of rows that are labelled wrongly.

On generated scenes, peers run in a loop that is told the threshold and the number of structures. From the folder
given as `--data`, `planes.npz` and `motions.npz` have x1, x2 and labels; there the loop ends when support runs out.
"""

import sys
from functools import partial
from pathlib import Path

import dataset
import numpy as np
from harness import Case, averaged

import outvote as ov

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from labels import agreement  # noqa: E402

STRUCTURES = 4
TOLD = "The loop is told the count and the threshold, and so need not rule out splits and further structures."


def one_after_another(find_inliers, *data, most=STRUCTURES, least=0):
    """The loop that peers recommend."""
    labels = np.full(len(data[0]), -1)
    for label in range(most):
        rest = np.flatnonzero(labels < 0)
        if len(rest) < least or len(inliers := find_inliers(*(array[rest] for array in data))) < least:
            break
        labels[rest[inliers]] = label
    return labels


def opencv(function, threshold, x1, x2):
    import cv2

    mask = getattr(cv2, function)(x1, x2, cv2.USAC_MAGSAC, threshold, maxIters=10_000, confidence=0.999)[1]
    return [] if mask is None else np.flatnonzero(mask)


def open3d(points):
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).segment_plane(3.0, 3, 1000)[1]


def scikit_image(points):
    from skimage import measure

    found = measure.ransac(points, measure.LineModelND, 2, 3.0, max_trials=1000, stop_probability=0.999, rng=0)
    return np.flatnonzero(found[1])


JOBS = {
    "Homography": ((200, 1_000, 10_000), "OpenCV", partial(opencv, "findHomography", 3.0)),
    "Fundamental": ((400, 1_000, 10_000), "OpenCV", partial(opencv, "findFundamentalMat", 1.5)),
    "Plane": ((1_000, 20_000, 200_000), "Open3D", open3d),
    "Line": ((200, 1_000, 10_000), "scikit-image", scikit_image),
}
# The loop's threshold and least support are those that score best on AdelaideRMF.
REAL = {"planes": ("Homography", "findHomography", 5.0, 15), "motions": ("Fundamental", "findFundamentalMat", 2.0, 20)}


def structures(name, count, seed):
    _, peer, find = JOBS[name]
    generate, first = getattr(ov.synthetic, name.lower()), STRUCTURES * seed
    scene = ov.synthetic.combine([generate(count // STRUCTURES, seed=first + index) for index in range(STRUCTURES)])
    return Case(
        f"segment {name}",
        f"{count:,} rows, {STRUCTURES} structures, 30% outliers",
        lambda: ov.segment(getattr(ov, name), *scene.data).labels,
        {f"{peer} in a loop": partial(one_after_another, find, *scene.data)},
        lambda labels: 1 - agreement(scene.labels, labels),
        TOLD,
    )


def motions(count, seed):
    scene = ov.synthetic.tracks(count, seed=seed)
    return Case(
        "segment_tracks",
        f"{count:,} tracks, 20 frames, 3 motions",
        lambda: ov.segment_tracks(scene.tracks).labels,
        error=lambda labels: 1 - agreement(scene.labels, labels),
    )


def real(file, stored, name, function, threshold, least):
    pairs, truths = [(pair.x1, pair.x2) for pair in stored], [pair.labels.astype(int) for pair in stored]
    loop = partial(one_after_another, partial(opencv, function, threshold), most=100, least=least)
    return Case(
        f"segment {name}",
        f"all {len(pairs)} pairs of {file}.npz",
        lambda: [ov.segment(getattr(ov, name), *pair).labels for pair in pairs],
        {"OpenCV in a loop": lambda: [loop(*pair) for pair in pairs]},
        lambda answers: 1 - np.mean(list(map(agreement, truths, answers))),
        "The loop does not share the matches out again, which is what makes our labels right." * (name == "Homography"),
    )


def cases():
    for name, (counts, _, _) in JOBS.items():
        for count in counts:
            yield averaged(partial(structures, name, count))
    for count in 150, 500, 5_000:
        yield averaged(partial(motions, count))
    for file, settings in REAL.items():
        if stored := dataset.given(file):
            yield real(file, stored, *settings)
