"""Dense stereo on rendered pairs, and on the pairs in `stereo.npz` of the folder given as `--data`.

Errors are the share of pixels over 1 px off, once each hole has taken its farther neighbour's value, as in KITTI.
"""

from functools import partial

import dataset
import numpy as np
from harness import Case

import outvote as ov
from outvote.imaging.gray import as_gray

BASELINE = 0.5


def share_wrong(truth, found):
    (rows, columns), known = np.indices(found.shape), np.isfinite(found)
    before = np.maximum.accumulate(np.where(known, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(known, columns, columns.max())[:, ::-1], axis=1)[:, ::-1]
    return 1 - (abs(np.fmin(found[rows, before], found[rows, after]) - truth) <= 1)[truth > 0].mean()


def sgbm(left, right, most, block=3, mode="SGBM_3WAY"):
    import cv2

    penalties, mode = (8 * block**2, 32 * block**2), getattr(cv2, f"STEREO_SGBM_MODE_{mode}")
    matcher = cv2.StereoSGBM_create(0, most, block, *penalties, 1, 15, 5, 100, 2, mode)
    found = matcher.compute(*(np.pad(image, ((0, 0), (most, 0)), mode="edge") for image in (left, right)))[:, most:]
    return np.where(found >= 0, found / np.float32(16), np.nan)


def opencv_depth(left, right, camera, most):
    import cv2

    size, lens = left.shape[::-1], np.zeros(5)
    *frames, _, _, _ = cv2.stereoRectify(camera, lens, camera, lens, size, np.eye(3), np.c_[[-BASELINE, 0, 0]])
    maps = [cv2.initUndistortRectifyMap(camera, lens, *frames[index::2], size, cv2.CV_16SC2) for index in (0, 1)]
    pair = [cv2.remap(image, *places, cv2.INTER_LINEAR) for image, places in zip((left, right), maps, strict=True)]
    return -frames[3].item(0, 3) / np.maximum(sgbm(*pair, most), 1e-6)


def disparity_cases(label, left, right, truth, most):
    for method in "semi-global", "scanline":
        ours = partial(ov.stereo.disparity, left, right, max_disparity=most, method=method, workers=1)
        peers = {"OpenCV SGBM": partial(sgbm, left, right, most)}
        reason = "It also finds and matches the edges of both images." if method == "scanline" else ""
        error = partial(share_wrong, truth)
        yield Case(f"disparity, {method}", f"{label}, {most} disparities", ours, peers, error, reason)


def rendered_cases(size):
    first, label = ov.synthetic.render_views(1, size=size)[0], f"{size[0]}×{size[1]}"
    pose = first.rotation, first.translation - (BASELINE, 0, 0)
    left, right = as_gray(first.image), as_gray(ov.synthetic.render_views(poses=[pose], size=size)[0].image)
    reach = BASELINE * first.K[0, 0]
    truth = reach / first.depth
    most = int(truth.max()) // 16 * 16 + 16
    yield from disparity_cases(label, left, right, truth, most)

    def edge_error(matches):
        (x1, x2), (columns, rows) = matches, np.rint(matches[0]).astype(int).T
        sides = truth[rows, columns + np.c_[[-1, 1]]]  # an outline belongs to one of them
        return (abs(x1[:, 0] - x2[:, 0] - sides).min(axis=0) > 1).mean()

    label += f", {most} disparities"
    yield Case("match_edges", label, partial(ov.stereo.match_edges, left, right, max_disparity=most), error=edge_error)
    geometry = first.K, first.K, np.eye(3), (-BASELINE, 0, 0)
    yield Case(
        "depth",
        label,
        partial(ov.stereo.depth, left, right, *geometry, depths=(reach / most, np.inf)),
        {"OpenCV rectification + SGBM": partial(opencv_depth, left, right, first.K, most)},
        lambda depth: share_wrong(truth, reach / depth),
        "It rectifies for any lens and motion, and maps the result back to the photo; the peer does neither.",
    )


def cases():
    for size in (160, 120), (640, 480), (2000, 1500):
        yield from rendered_cases(size)
    for pair in dataset.given("stereo"):
        yield from disparity_cases(pair.name, pair.left, pair.right, pair.disparity, int(pair.max_disparity))
