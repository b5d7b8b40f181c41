"""Features, matching, tracking and stitching, on rendered photos whose true depth is known.

The error of a detector is the share of its features that the next photo does not repeat within half a pixel; of a
matcher, the share of wrong matches. All other errors are in pixels.
"""

import itertools
import tempfile
from functools import partial

import numpy as np
from harness import Case
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import outvote as ov

SIZES = ((320, 240), 300), ((1024, 768), 2000), ((2000, 1500), 10_000)  # and the features wanted

CORNERS = (
    "It also cuts a descriptor for each corner, and pools slopes over a wider window, so its corners repeat more often."
)
ALIGN = "It fits six numbers to each patch and tests its halves, where OpenCV fits a shift and errs more."
RELATE = "It tests the relation against chance and against a homography, then matches again along it, and errs less."
STITCH = "It fits four kinds of motion, a lens's distortion and vignetting, where OpenCV fits one and errs more."
TRACK = "It detects and matches corners in every frame, and aligns patches under an affine warp, so it drifts less."


def cases():
    for size, count in SIZES:
        views = ov.synthetic.render_views(2, size=size, step=3)
        images, label = [gray(view) for view in views], f"2 photos of {size[0]}×{size[1]}"
        yield from detecting(views, images, count, label)
        yield from matching(views, images, count)
        yield from relating(views, images, label)
    for count, size in (5, (320, 240)), (20, (640, 480)), (20, (1280, 960)):
        views = ov.synthetic.render_views(count, size=size, step=0.5)
        frames, label = [gray(view) for view in views], f"{count} frames of {size[0]}×{size[1]}"
        peers = {"OpenCV KLT": partial(opencv_track, frames)}
        yield Case("track", label, partial(ov.features.track, frames), peers, partial(drift, views), TRACK)
    yield from stitching()


def gray(view):
    return view.image[..., 1].copy()


def transfer(views, pixels):
    return views[1].project(views[0].unproject(pixels))


def detecting(views, images, count, label):
    def on_both(detect):
        return lambda: [detect(image, count) for image in images]

    def unrepeated(points):
        truth = transfer(views, points[0])
        return np.mean(KDTree(points[1]).query(truth[np.isfinite(truth[:, 0])])[0] > 0.5)

    for detect, peer, reason in (ov.features.sift, opencv_sift, ""), (ov.features.corners, opencv_corners, CORNERS):
        ours = on_both(lambda image, count, detect=detect: detect(image, count).points)
        peers = {"OpenCV": on_both(lambda image, count, peer=peer: peer(image, count)[0])}
        yield Case(detect.__name__, label, ours, peers, unrepeated, reason)


def opencv_sift(image, count):
    import cv2

    keypoints, descriptors = cv2.SIFT_create(count).detectAndCompute(image, None)
    return cv2.KeyPoint_convert(keypoints) - 0.25, descriptors


def opencv_corners(image, count):
    import cv2

    points = cv2.goodFeaturesToTrack(image, count, 1e-4, 3, useHarrisDetector=True)
    return cv2.cornerSubPix(image, points, (2, 2), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 3, 0))[:, 0], None


def matching(views, images, count):
    first, second = (ov.features.sift(image, count) for image in images)

    def share_wrong(pairs):
        misses = np.linalg.norm(transfer(views, first.points[pairs[:, 0]]) - second.points[pairs[:, 1]], axis=1)
        return 1 - np.mean(misses < 3)

    label, matches = f"{len(first):,} SIFT features", ov.features.match(first, second)
    descriptors = first.descriptors, second.descriptors
    peers = {f"OpenCV {name}": partial(opencv_match, *descriptors, name) for name in ("BFMatcher", "FlannBasedMatcher")}
    yield Case("match", label, lambda: ov.features.match(first, second).pairs, peers, share_wrong)

    fit = ov.fit(ov.Fundamental, *matches.points, quality=matches.quality)
    known = matches[fit.inliers], fit.model, fit.threshold
    yield Case("match_guided", label, lambda: ov.features.match_guided(first, second, *known).pairs, {}, share_wrong)

    x1 = ov.features.corners(images[0], count).points
    x1 = x1[np.isfinite(transfer(views, x1)[:, 0])]
    x2 = transfer(views, x1) + np.random.default_rng(0).normal(0, 0.5, x1.shape)
    rough = ov.features.Matches(np.zeros((len(x1), 2), int), x1, x2, np.ones(len(x1)))
    yield Case(
        "align",
        f"{len(x1):,} corners",
        lambda: ov.features.align(*images, rough).points,
        {"OpenCV Lucas-Kanade": partial(opencv_align, images, x1, x2)},
        lambda points: np.median(np.linalg.norm(transfer(views, points[0]) - points[1], axis=1)),
        ALIGN,
    )


def opencv_match(first, second, matcher, ratio=0.9):
    import cv2

    neighbours = getattr(cv2, matcher)().knnMatch(first, second, k=2)
    return np.array([(a.queryIdx, a.trainIdx) for a, b in neighbours if a.distance < ratio * b.distance])


def opencv_align(images, x1, x2):
    import cv2

    options = {"winSize": (11, 11), "maxLevel": 0, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
    moved, found, _ = cv2.calcOpticalFlowPyrLK(*images, x1.astype("f4"), x2.astype("f4"), **options)
    return x1[found[:, 0] > 0], moved[found[:, 0] > 0]


def relating(views, images, label):
    x1 = np.random.default_rng(0).random((500, 2)) * np.subtract(views[0].size, 1)
    x1, x2 = (np.column_stack([points, np.ones(len(points))]) for points in (x1, transfer(views, x1)))

    def off_the_lines(matrix):
        lines = x1 @ matrix.T
        return np.nanmedian(abs(np.sum(lines * x2, axis=1)) / np.hypot(lines[:, 0], lines[:, 1]))

    def ours(relate):
        return relate(*images, ov.Fundamental).fit.model.matrix

    peers = {"OpenCV SIFT, FLANN, MAGSAC": partial(opencv_relate, images)}
    for relate in ov.features.match_images, ov.features.impsac:
        yield Case(relate.__name__, label, partial(ours, relate), peers, off_the_lines, RELATE)


def opencv_relate(images):
    import cv2

    (x1, first), (x2, second) = (opencv_sift(image, 4000) for image in images)
    pairs = opencv_match(first, second, "FlannBasedMatcher", 0.8)
    return cv2.findFundamentalMat(x1[pairs[:, 0]], x2[pairs[:, 1]], cv2.USAC_MAGSAC, 0.5)[0]


def drift(views, tracks):
    """The median error of the first frame's tracks, where each ends."""
    tracks = tracks[np.isfinite(tracks[:, :2, 0]).all(axis=1)]
    points, ends = views[0].unproject(tracks[:, 0]), np.isfinite(tracks[..., 0]).sum(axis=1) - 1
    misses = [views[end].project(point) - track[end] for point, track, end in zip(points, tracks, ends, strict=True)]
    return np.nanmedian(np.linalg.norm(misses, axis=1))


def opencv_track(frames, count=1000):
    """The usual loop: pyramidal Lucas-Kanade, checked backwards, and new corners in place of lost ones."""
    import cv2

    numbers, points, history, total = np.empty(0, int), np.empty((0, 2), "f4"), [], 0
    for before, frame in zip([None, *frames], frames, strict=False):
        if len(points):
            moved, found, _ = cv2.calcOpticalFlowPyrLK(before, frame, points, None, winSize=(15, 15))
            back = cv2.calcOpticalFlowPyrLK(frame, before, moved, None, winSize=(15, 15))[0]
            kept = (found[:, 0] > 0) & (np.linalg.norm(back - points, axis=1) < 0.5)
            numbers, points = numbers[kept], moved[kept]
        if len(points) < count:
            free = np.full(frame.shape, 255, np.uint8)
            for point in points.astype(int).tolist():
                cv2.circle(free, point, 5, 0, -1)
            if (new := cv2.goodFeaturesToTrack(frame, count - len(points), 0.01, 5, mask=free)) is not None:
                numbers, points = np.append(numbers, total + np.arange(len(new))), np.vstack([points, new[:, 0]])
                total += len(new)
        history.append((numbers, points))
    tracks = np.full((total, len(frames), 2), np.nan, "f4")
    for index, (numbers, points) in enumerate(history):
        tracks[numbers, index] = points
    return tracks


def stitching():
    for count, size in (2, (480, 360)), (4, (1200, 900)), (8, (1600, 1200)):
        views = pan(count, size, 28)
        images, label = [view.image for view in views], f"{count} photos of {size[0]}×{size[1]}"
        peers = {"OpenCV": partial(opencv_stitch, dict(enumerate(images)))}
        yield Case("stitch", label, partial(our_stitch, images), peers, partial(misalignment, views), STITCH)
    for count, size in (15, (320, 240)), (40, (640, 480)):
        views = pan(count, size, 2)
        with tempfile.TemporaryDirectory() as folder:
            write_video(path := f"{folder}/pan.avi", views)
            label, peers = f"a video of {count} frames of {size[0]}×{size[1]}", {"OpenCV": partial(opencv_video, path)}
            yield Case("stitch", label, partial(our_stitch, path), peers, partial(misalignment, views), STITCH)


def pan(count, size, degrees):
    (start,) = ov.synthetic.render_views(1)
    turns = Rotation.from_euler("z", degrees * (np.arange(count)[:, None] - count // 2), degrees=True).as_matrix()
    poses = [(rotation, -rotation @ start.center) for rotation in start.rotation @ turns]
    return ov.synthetic.render_views(size=size, poses=poses)


def write_video(path, views):
    import cv2

    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 25, views[0].size)
    for view in views:
        video.write(view.image[..., ::-1].copy())
    video.release()


def misalignment(views, places):
    """How far apart neighbouring photos put the same point. `places` maps each photo's pixels into the panorama."""
    x1, misses = np.random.default_rng(0).random((300, 2)) * views[0].size, []
    for a, b in itertools.pairwise(sorted(places)):
        x2 = ov.Homography(views[b].K @ views[b].rotation @ views[a].rotation.T @ np.linalg.inv(views[a].K))(x1)
        shared = np.all((x2 > 0) & (x2 < views[b].size), axis=1)
        misses.extend(np.linalg.norm(places[a](x1[shared]) - places[b](x2[shared]), axis=1))
    return np.mean(misses)


def our_stitch(images):
    panorama = ov.panorama.stitch(images)
    return {int(name.split()[1]): partial(panorama.locate, name) for name in panorama.used} or None


def opencv_stitch(images):
    import cv2

    stitcher, numbers = cv2.Stitcher_create(), list(images)
    if stitcher.stitch(list(images.values()))[0] != cv2.Stitcher_OK:
        return None
    scale, cameras = stitcher.workScale(), stitcher.cameras()
    warper = cv2.PyRotationWarper("spherical", np.median([camera.focal for camera in cameras]) / scale)

    def place(camera, pixels):
        K, pixels = camera.K().astype("f4"), (pixels + 0.5) * scale - 0.5
        return np.array([warper.warpPoint(pixel, K, camera.R) for pixel in pixels.tolist()]).reshape(-1, 2)

    return {numbers[index]: partial(place, camera) for index, camera in zip(stitcher.component(), cameras, strict=True)}


def opencv_video(path):
    """It cannot choose frames, so it is told to take every seventh, which is about what ours chooses."""
    import cv2

    video, frames, number = cv2.VideoCapture(path), {}, 0
    while video.grab():
        frames |= {} if number % 7 else {number: video.retrieve()[1]}
        number += 1
    return opencv_stitch(frames)
