"""`fit` for lines, planes, homographies and fundamental matrices, its named methods, and models in NumPy.

Errors are the mean distance of the exact points from the answer. Peers get a threshold of three times the noise.
"""

import numpy as np
from harness import Case

import outvote as ov
from outvote.fitting.classical.methods import METHODS

NOISE = 0.5
SIZES = [(20, 0.1), (50, 0.1), (1_000, 0.05), (1_000, 0.5), (10_000, 0.5), (100_000, 0.5)]


def describe(count, outliers, noun):
    return f"{count:,} {noun}, {outliers:.0%} outliers"


def our_matrix(scene, **options):
    return lambda: fit.model.matrix if (fit := ov.fit(scene.family, *scene.data, **options)) else None


def opencv(function, flag, scene):
    def run():
        import cv2

        return getattr(cv2, function)(*scene.data, getattr(cv2, flag), 3 * NOISE * 2**0.5)[0]

    return run


def transfer_error(scene):
    return lambda matrix: np.linalg.norm(ov.Homography(matrix)(scene.exact[0]) - scene.exact[1], axis=1).mean()


def epipolar_error(scene):
    def error(matrix):
        lines = ov.Fundamental(matrix[:3]).epipolar_lines(scene.exact[0])
        return np.abs((lines[:, :2] * scene.exact[1]).sum(axis=1) + lines[:, 2]).mean()

    return error


def relations():
    for name, make, function, error, hard in [
        ("Homography", ov.synthetic.homography, "findHomography", transfer_error, 0.95),
        ("Fundamental", ov.synthetic.fundamental, "findFundamentalMat", epipolar_error, 0.8),
    ]:
        for count, outliers in [*SIZES, (1_000, hard)]:
            scene = make(count, outliers=outliers, noise=NOISE, seed=count)
            peers = {f"OpenCV {flag}": opencv(function, flag, scene) for flag in ("RANSAC", "USAC_MAGSAC")}
            yield Case(f"fit {name}", describe(count, outliers, "matches"), our_matrix(scene), peers, error(scene))


def flats():
    for count in (100, 10_000, 1_000_000):
        for name, scene, peer in [
            ("Line", ov.synthetic.line(count, outliers=0.5, noise=NOISE), scikit_image_line),
            ("Plane", ov.synthetic.plane(count, outliers=0.5, noise=NOISE), open3d_plane),
        ]:

            def ours(scene=scene):
                model = ov.fit(scene.family, *scene.data).model
                return np.append(model.normal, model.offset)

            def error(equation, scene=scene):
                return np.abs(scene.exact[0] @ equation[:-1] + equation[-1]).mean()

            peers = {peer.__doc__: lambda peer=peer, scene=scene: peer(*scene.data)}
            yield Case(f"fit {name}", describe(count, 0.5, "points"), ours, peers, error)


def scikit_image_line(points):
    """scikit-image"""
    from skimage import measure

    line = measure.ransac(points, measure.LineModelND, 2, 3 * NOISE, stop_probability=0.99, rng=0)[0]
    normal = line.direction[::-1] * (1, -1)
    return np.append(normal, -normal @ line.origin)


def open3d_plane(points):
    """Open3D"""
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).segment_plane(3 * NOISE, 3, 100)[0]


def methods():
    scene = ov.synthetic.homography(1_000, outliers=0.4, noise=NOISE)
    peers = {"OpenCV RANSAC": opencv("findHomography", "RANSAC", scene)}
    for method in METHODS[1:]:

        def ours(method=method):
            return ov.fit(scene.family, *scene.data, method=method, sigma=NOISE).model.matrix

        yield Case(f"method {method}", describe(1_000, 0.4, "matches"), ours, peers, transfer_error(scene))


def solve_parabola(points):
    return np.linalg.solve(points[..., :1] ** [2, 1, 0], points[..., 1:])[..., 0]


def parabola_distance(model, points):
    x, y = points.T
    return model @ np.array([x * x, x, np.ones_like(x)]) - y


class PeerParabola:
    @classmethod
    def from_estimate(cls, points):
        model = cls()
        model.values = solve_parabola(points) if len(points) == 3 else np.polyfit(*points.T, 2)
        return model

    def residuals(self, points):
        return parabola_distance(self.values, points)


def custom_models():
    """Both draw exactly 1,000 samples: with so many outliers, neither stops early."""
    for count in (200, 2_000):
        generator, truth = np.random.default_rng(count), np.array([0.5, -2, 30])
        x, y = generator.uniform(-20, 20, count), generator.uniform(0, 300, count)
        y[: count // 4] = np.polyval(truth, x[: count // 4]) + generator.normal(0, NOISE, count // 4)
        points = np.column_stack([x, y])

        def peer(points=points):
            from skimage import measure

            return measure.ransac(points, PeerParabola, 3, 3 * NOISE, max_trials=1000, rng=0)[0].values

        for batched in (False, True):
            family = ov.CustomFamily(solve_parabola, parabola_distance, sample_size=3, size=3, batched=batched)
            yield Case(
                f"CustomFamily, batched={batched}",
                describe(count, 0.75, "points"),
                lambda f=family, p=points: ov.fit(f, p, max_iterations=1000).model.values,
                {"scikit-image": peer},
                lambda values, x=x, truth=truth: np.abs(np.polyval(values - truth, x)).mean(),
            )


def cases():
    for group in (relations, flats, methods, custom_models):
        yield from group()
