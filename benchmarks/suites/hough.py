"""Hough transforms on drawn scenes, beside OpenCV with thresholds that suit each scene."""

import functools

import numpy as np
from harness import Case

import outvote as ov

# Guil's method pairs edges at right angles, so the shape has some.
BOW = 10 - 15j + 20 * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 8))
HOOK = np.array([-30 - 35j, *BOW, -8 + 5j, -8 + 18j, 22 + 18j, 22 + 35j, -30 + 35j])


def strokes(width, height, count):
    """Thin, bright lines across a noisy image, and the ends of each. It is drawn cheaply enough for 12 megapixels."""
    random, x = np.random.default_rng(0), np.arange(width)
    image, ends = (
        60 + 4 * random.standard_normal((height, width), np.float32),
        random.uniform(5, height - 6, (count, 2)),
    )
    for left, right in ends:
        middle = np.linspace(left, right, width)
        rows = middle.astype(int) + np.arange(-3, 5)[:, None]
        image[rows, x] += 150 * np.exp(-((rows - middle) ** 2) / 2)
    return image.clip(0, 255).astype(np.uint8), ends


def opencv():
    import cv2

    cv2.setNumThreads(1)
    return cv2


def line_cases(width, height):
    (image, ends), size = strokes(width, height, 10), f"{width}×{height}, 10 lines"
    edge_map = image > 150

    def error(polar):
        """Pixels at the image's sides, from each true line to the nearest one found."""
        angle, distance = np.reshape(polar, (-1, 2)).T[..., None]
        heights = (distance - np.array([0, width - 1]) * np.cos(angle)) / (np.sin(angle) + 1e-12)
        return np.median(abs(heights[:, None] - ends).max(axis=2).min(axis=0))

    def hough_lines(edges):
        return opencv().HoughLines(edges, 1, np.pi / 180, width // 5).reshape(-1, 2)[:, ::-1]

    def lines():
        return [
            (np.radians(angle), distance)
            for angle, distance in (ov.hough.polar(one.model) for one in ov.hough.lines(image))
        ]

    def peaks():
        return [
            (np.radians(peak.angle), peak.distance)
            for peak in ov.hough.accumulate(edge_map).peaks(min_votes=width // 5)
        ]

    yield Case("lines", size, lines, {"Canny + HoughLines": lambda: hough_lines(opencv().Canny(image, 50, 150))}, error)
    yield Case("full voting", size, peaks, {"HoughLines": lambda: hough_lines(edge_map.view(np.uint8))}, error)
    yield Case(
        "segments",
        size,
        lambda: ov.hough.segments(image),
        {"LSD": lambda: opencv().createLineSegmentDetector().detect(image)},
    )


def circle_cases(across, down):
    random = np.random.default_rng(0)
    tiles = [ov.Circle(80 + random.random(2), random.uniform(10, 70)) for _ in range(across * down)]
    pictures = [ov.synthetic.drawing([tile], (160, 160), seed=index) for index, tile in enumerate(tiles)]
    image = np.block([pictures[row * across : (row + 1) * across] for row in range(down)])
    truth = np.array(
        [tile.parameters + (160 * (index % across), 160 * (index // across), 0) for index, tile in enumerate(tiles)]
    )
    size = f"{160 * across}×{160 * down}, {len(tiles)} circles"

    def peer():
        cv2 = opencv()
        return cv2.HoughCircles(
            cv2.GaussianBlur(image, (0, 0), 0.7), cv2.HOUGH_GRADIENT_ALT, 1.5, 5, None, 150, 0.9, 8, 160
        )

    def error(found):
        return np.median(abs(np.reshape(found, (-1, 1, 3)) - truth).max(axis=2).min(axis=0))

    yield Case(
        "circles",
        size,
        lambda: [one.model.parameters for one in ov.hough.circles(image, radii=(8, 160))],
        {"HoughCircles": peer},
        error,
    )
    yield Case("ellipses", size, lambda: ov.hough.ellipses(image))


def template_case(width, height):
    def hook(x, y, angle, scale):
        return (HOOK * scale * np.exp(1j * np.radians(angle)) + complex(x, y)).view(float).reshape(-1, 2)

    random, center = np.random.default_rng(0), np.array([width / 2 + 0.3, height / 2 - 0.4])
    clutter = [random.random(2) * (width, height) + random.normal(0, 30, (3, 2)) for _ in range(4 * (width // 160))]
    picture = ov.synthetic.drawing([hook(50, 50, 0, 1)], (101, 101), noise=0)
    image = ov.synthetic.drawing([*clutter, hook(*center, 37.4, 1.2)], (width, height))

    def detect(angle_votes, scale_votes, position_votes):
        finder = opencv().createGeneralizedHoughGuil()
        settings = {"MinAngle": 0, "MaxAngle": 360, "AngleStep": 1, "MinScale": 0.5, "MaxScale": 2, "ScaleStep": 0.05}
        settings |= {"AngleThresh": angle_votes, "ScaleThresh": scale_votes, "PosThresh": position_votes}
        for name, value in (settings | {"Dp": 2, "MinDist": 30}).items():
            getattr(finder, f"set{name}")(value)
        finder.setTemplate(picture)
        return finder.detect(image)

    @functools.cache
    def thresholds():
        """Half the votes that the shape turns out to get: a user who knew them could hardly set them higher."""
        return (detect(4000, 100, 10)[1].reshape(-1, 3)[0, ::-1] // 2).tolist()

    def guil():
        return detect(*thresholds())[0].reshape(-1, 4)[0, :2]

    def ours():
        return ov.hough.ShapeTemplate(picture).find(image)[0].model.position

    return Case(
        "ShapeTemplate",
        f"{width}×{height}",
        ours,
        {"GeneralizedHoughGuil": guil},
        lambda found: np.linalg.norm(found - center),
    )


def cases():
    for size in [(160, 120), (640, 480), (4000, 3000)]:
        yield from line_cases(*size)
    for tiles in [(1, 1), (4, 3), (12, 10)]:
        yield from circle_cases(*tiles)
    for size in [(200, 150), (640, 480)]:
        yield template_case(*size)
