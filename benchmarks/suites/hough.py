"""Hough transforms on drawn scenes, beside OpenCV with thresholds that suit each scene.

Errors are the median pixels from each true shape to the nearest one found; for the implicit shape model, the share of
mistakes. With `--data`, it also times the photos in `segments.npz` and `circles.npz`.
"""

import functools
from functools import partial

import dataset
import numpy as np
from harness import Case, averaged

import outvote as ov

TILE, TRIANGLE = 160, np.array([(30, 30), (130, 50), (60, 130)])
HOUSE = np.array([(16, 2), (30, 14), (26, 14), (26, 30), (6, 30), (6, 14), (2, 14)])
FIXED_COST = "On so small an image, the calls from Python and the test of each detection take most of the time."
SEGMENT_COST = "The peer stops at whole pixels, and neither refines a segment nor tests it against chance."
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


def nearest(truth, found):
    """The median, over the rows of `truth`, of the largest difference from the nearest row found."""
    found = np.reshape(found, (-1, 1, truth.shape[1]))
    return np.median(abs(found - truth).max(axis=2).min(axis=0, initial=np.inf))


def hough_lines(edges):
    return opencv().HoughLines(edges, 1, np.pi / 180, edges.shape[1] // 5)


def line_case(image, size, error=None):
    peers = {"Canny + HoughLines": lambda: hough_lines(opencv().Canny(image, 50, 150))}
    return Case("lines", size, partial(ov.hough.lines, image), peers, error, FIXED_COST)


def line_cases(width, height):
    (image, ends), size = strokes(width, height, 10), f"{width}×{height}, 10 lines"
    edge_map = image > 150

    def error(found):
        """At the image's sides."""
        if isinstance(found, list):
            polar = [one[:2] if isinstance(one, ov.hough.Peak) else ov.hough.polar(one.model) for one in found]
            found = np.fliplr(polar) * (1, np.pi / 180)
        distance, angle = np.reshape(found, (-1, 2)).T[..., None]
        return nearest(ends, (distance - np.array([0, width - 1]) * np.cos(angle)) / (np.sin(angle) + 1e-12))

    def peaks():
        return ov.hough.accumulate(edge_map).peaks(min_votes=width // 5)

    yield line_case(image, size, error)
    yield Case("full voting", size, peaks, {"HoughLines": partial(hough_lines, edge_map.view("u1"))}, error, FIXED_COST)


def tiled(across, down, make, seed):
    """A picture with the shapes of `make(random)` in each tile, and the first one's numbers, in the whole picture."""
    random, kinds = np.random.default_rng(seed), min(across * down, 12)
    shapes = [make(random) for _ in range(kinds)]
    tiles = [ov.synthetic.drawing(some, (TILE, TILE), seed=seed + index) for index, some in enumerate(shapes)]
    places = [(index % kinds, TILE * np.array([index % across, index // across])) for index in range(across * down)]
    image = np.block([[tiles[kind] for kind, _ in places[row * across :][:across]] for row in range(down)])
    return (
        image,
        [(shapes[kind][0], corner) for kind, corner in places],
        f"{TILE * across}×{TILE * down}, {len(places)}",
    )


def rows_of(found):
    return [one.model.parameters for one in found] if isinstance(found, list) else found


def segment_case(image, size, error=None):
    def probabilistic():
        return opencv().HoughLinesP(opencv().Canny(image, 50, 150), 1, np.pi / 180, 20, None, 20, 3)

    peers = {"LSD": lambda: opencv().createLineSegmentDetector().detect(image)[0], "Canny + HoughLinesP": probabilistic}
    return Case("segments", size, partial(ov.hough.segments, image), peers, error, SEGMENT_COST)


def drawn_segments(across, down, seed):
    image, placed, size = tiled(across, down, lambda random: [random.uniform(-25, 25, (3, 2)) + TRIANGLE], seed)
    sides = np.concatenate([np.hstack([shape, np.roll(shape, 1, axis=0)]) + np.tile(at, 2) for shape, at in placed])

    def error(found):
        ends = np.reshape(rows_of(found), (-1, 4))
        return nearest(sides, [ends, np.roll(ends, 2, axis=1)])

    return segment_case(image, f"{size} triangles", error)


def circle_case(image, size, error=None, edge=150):
    def peer():
        cv2 = opencv()
        return cv2.HoughCircles(
            cv2.GaussianBlur(image, (0, 0), 0.7), cv2.HOUGH_GRADIENT_ALT, 1.5, 5, None, edge, 0.9, 8, 160
        )

    ours = partial(ov.hough.circles, image, radii=(8, 160))
    return Case("circles", size, ours, {"HoughCircles": peer}, error, FIXED_COST)


def drawn_circles(across, down, seed):
    image, placed, size = tiled(
        across, down, lambda random: [ov.Circle(80 + random.random(2), random.uniform(10, 70))], seed
    )
    truth = np.array([(*circle.center + corner, circle.radius) for circle, corner in placed])
    return circle_case(image, f"{size} circles", lambda found: nearest(truth, rows_of(found)))


def ellipse_case(across, down, hidden, seed):
    def make(random):
        ellipse = ov.Ellipse(80 + random.random(2), random.uniform((45, 25), (70, 40)), random.uniform(-90, 90))
        return [ellipse, [(80, 80), (155, 30), (155, 130)]][: 1 + hidden]

    def contours():
        curves = opencv().findContours(opencv().Canny(image, 50, 150), opencv().RETR_LIST, opencv().CHAIN_APPROX_NONE)[
            0
        ]
        fits = [opencv().fitEllipse(curve) for curve in curves if len(curve) > 50]
        return np.array([(*center, max(axes) / 2, min(axes) / 2, 0) for center, axes, _ in fits])

    image, placed, size = tiled(across, down, make, seed)
    truth = np.array([(*ellipse.center + corner, *ellipse.radii) for ellipse, corner in placed])
    return Case(
        "ellipses",
        f"{size} {'partly hidden' if hidden else 'whole'}",
        partial(ov.hough.ellipses, image),
        {"Canny + findContours + fitEllipse": contours},
        lambda found: nearest(truth, np.reshape(rows_of(found), (-1, 5))[:, :4]),
        "The peer fits each contour once and tests nothing, so it fails where one is hidden, broken or no ellipse.",
    )


def template_case(width, height, across=1):
    def hook(x, y, angle, scale):
        return (HOOK * scale * np.exp(1j * np.radians(angle)) + complex(x, y)).view(float).reshape(-1, 2)

    random, center = np.random.default_rng(0), np.array([width / 2 + 0.3, height / 2 - 0.4])
    clutter = [random.random(2) * (width, height) + random.normal(0, 30, (3, 2)) for _ in range(4 * (width // 160))]
    picture = ov.synthetic.drawing([hook(50, 50, 0, 1)], (101, 101), noise=0)
    image = ov.synthetic.drawing([*clutter, hook(*center, 37.4, 1.2)], (width, height))
    image = np.tile(image, (across, across))
    centers = center + np.indices((across, across)).reshape(2, -1).T * (width, height)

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
        return detect(*thresholds())[0].reshape(-1, 4)[:, :2]

    def ours():
        return [one.model.position for one in ov.hough.ShapeTemplate(picture).find(image)]

    size = f"{width * across}×{height * across}"
    return Case("ShapeTemplate", size, ours, {"GeneralizedHoughGuil": guil}, partial(nearest, centers))


def houses(count, size, seed):
    """Cluttered pictures with a house in the middle, or without one if `size` is no square."""
    random = np.random.default_rng(seed)
    for index in range(count):
        clutter = [random.random(2) * size + random.normal(0, 12, (3, 2)) for _ in range(size[0] // 16)]
        yield ov.synthetic.drawing([*clutter, *[HOUSE + (size[0] - 32) / 2] * (size[0] == size[1])], size, seed=index)


def implicit_shape_cases():
    def scene(across, down):
        tiles = list(houses(12, (TILE, TILE), 2))
        return np.block([[tiles[(row * across + column) % 12] for column in range(across)] for row in range(down)])

    def mistakes(count, found):
        hits = sum(abs(one.model.parameters[:2] % TILE - 64).max() < 8 for one in found)
        return 1 - 2 * hits / (len(found) + count)

    def training(count):
        examples = list(houses(count, (32, 32), 0)), list(houses(count, (80, 60), 1))
        return partial(ov.hough.ImplicitShapeModel.train, *examples)

    for count in 4, 16, 64:
        size = f"{count} examples of each kind"
        yield Case(
            "ImplicitShapeModel.train",
            size,
            training(count),
            error=lambda it: mistakes(12, it.detect(scene(4, 3), scales=1)),
        )
    model = functools.cache(training(16))
    for across, down, scales in (1, 1, 1), (4, 3, 1), (12, 10, 1), (4, 3, (0.7, 2.5)):
        image = scene(across, down)
        size = f"{TILE * across}×{TILE * down}, {'one scale' if scales == 1 else 'scales 0.7 to 2.5'}"
        detect = partial(lambda image, scales: model().detect(image, scales=scales), image, scales)
        yield Case("ImplicitShapeModel.detect", size, detect, error=partial(mistakes, across * down))


def photo_cases(file, make):
    if cases := [make(photo.image, f"photos of {file}.npz") for photo in dataset.given(file)]:
        yield averaged(lambda seed: cases[seed % len(cases)])


def cases():
    for size in (160, 120), (640, 480), (4000, 3000):
        yield from line_cases(*size)
    for tiles in (1, 1), (4, 3), (12, 10):
        yield averaged(partial(drawn_segments, *tiles))
        yield averaged(partial(drawn_circles, *tiles))
        yield averaged(partial(ellipse_case, *tiles, False))
    yield averaged(partial(ellipse_case, 4, 3, True))
    for size in (200, 150), (640, 480), (640, 480, 2):
        yield template_case(*size)
    yield from implicit_shape_cases()
    yield from photo_cases("segments", line_case)
    yield from photo_cases("segments", segment_case)
    yield from photo_cases("circles", partial(circle_case, edge=300))
