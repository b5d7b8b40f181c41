"""The short scripts that people write in place of outvote's commands: `peer_scripts.py NAME ARGUMENT...`.

Each prints its answer as the command does, and has thresholds that suit the generated inputs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

THRESHOLD = 1.5  # three times the noise


def show(name, values):
    print(name, *np.ravel(values))


def homography(*paths):
    import cv2

    for path in paths:
        rows = np.loadtxt(path)
        show("matrix", cv2.findHomography(rows[:, :2], rows[:, 2:], cv2.USAC_MAGSAC, THRESHOLD * 2**0.5)[0])


def planes(path, count="1"):
    import open3d

    cloud = open3d.io.read_point_cloud(path)
    for left in reversed(range(int(count))):
        plane, inliers = cloud.segment_plane(THRESHOLD, 3, 1000, 0.99)
        print("normal", *plane[:3], "offset", plane[3])
        cloud = cloud.select_by_index(inliers, invert=True) if left else None


def lines(path):
    import cv2

    image = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    edges = cv2.Canny(cv2.GaussianBlur(image, (0, 0), 1), 30, 90)
    for distance, angle in cv2.HoughLines(edges, 1, np.pi / 180, min(image.shape) // 5).reshape(-1, 2):
        print(np.degrees(angle), distance)


def segments(path):
    import cv2

    for ends in cv2.createLineSegmentDetector().detect(cv2.imread(path, cv2.IMREAD_GRAYSCALE))[0].reshape(-1, 4):
        print(*ends)


def circles(path):
    import cv2

    image = cv2.GaussianBlur(cv2.imread(path, cv2.IMREAD_GRAYSCALE), (0, 0), 0.7)
    for circle in cv2.HoughCircles(image, cv2.HOUGH_GRADIENT_ALT, 1.5, 5, None, 150, 0.9, 5, 0).reshape(-1, 3):
        print(*circle)


def match(*paths):
    import cv2

    found = [cv2.SIFT_create(4000).detectAndCompute(cv2.imread(path, cv2.IMREAD_GRAYSCALE), None) for path in paths]
    (points1, first), (points2, second) = found
    kept = [a for a, b in cv2.BFMatcher().knnMatch(first, second, k=2) if a.distance < 0.8 * b.distance]
    x1, x2 = np.array([(points1[one.queryIdx].pt, points2[one.trainIdx].pt) for one in kept]).swapaxes(0, 1)
    show("matrix", cv2.findFundamentalMat(x1, x2, cv2.USAC_MAGSAC, 0.5)[0])


def depth(left, right, most, path):
    import cv2

    margin = ((0, 0), (most := int(most), 0))  # or the first columns would get no answer
    images = (np.pad(cv2.imread(name, cv2.IMREAD_GRAYSCALE), margin, mode="edge") for name in (left, right))
    matcher = cv2.StereoSGBM_create(0, most, 3, 72, 288, 1, 15, 5, 100, 2, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    found = matcher.compute(*images)[:, most:]
    np.save(path, np.where(found >= 0, found / np.float32(16), np.nan))


def stitch(folder, path):
    import cv2

    failure, image = cv2.Stitcher_create().stitch([cv2.imread(str(name)) for name in sorted(Path(folder).iterdir())])
    sys.exit(1 if failure else not cv2.imwrite(path, image))


def reconstruct(folder, out):
    import pycolmap

    with tempfile.TemporaryDirectory() as work:
        pycolmap.extract_features(f"{work}/db", folder, camera_mode=pycolmap.CameraMode.SINGLE)
        pycolmap.match_sequential(f"{work}/db")
        models = pycolmap.global_mapping(f"{work}/db", folder, work)
    if not models:
        sys.exit(1)
    Path(out, "colmap").mkdir(parents=True)
    max(models.values(), key=lambda model: model.num_reg_images()).write(Path(out, "colmap"))


def verify(path):
    import pycolmap

    pycolmap.geometric_verification(path)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
