"""Hard and hopeless inputs. The tests draw a few of each, and `benchmarks/trust.py` draws many."""

import numpy as np

import outvote as ov
from outvote.synthetic.scene import corrupt
from outvote.synthetic.two_views import IMAGE, two_views

FAMILIES = [ov.Line, ov.Plane, ov.Homography, ov.Fundamental]
GENERATORS = [ov.synthetic.line, ov.synthetic.plane, ov.synthetic.homography, ov.synthetic.fundamental]


def structureless(model, count, clustered, seed):
    generator = np.random.default_rng(seed)

    def cloud(width):
        if not clustered:
            return generator.uniform(0, 1000, (count, width))
        clusters = generator.integers(4, 12)
        centers, sizes = generator.uniform(0, 1000, (clusters, width)), generator.uniform(10, 60, (clusters, 1))
        member = generator.integers(clusters, size=count)
        return centers[member] + sizes[member] * generator.normal(size=(count, width))

    return [cloud(width) for width in model.family.inputs.values()]


def _matches(x1, x2, generator):
    return corrupt(generator, None, [x1, x2], [IMAGE, IMAGE], 0.3, 0.5).data


def flat_scene(seed):
    return ov.Fundamental, ov.synthetic.homography(300, seed=seed).data, ov.Homography


def pure_rotation(seed):
    views = two_views(generator := np.random.default_rng(seed), 300, baseline=0.0)
    return ov.Fundamental, _matches(views.x1, views.x2, generator), ov.Homography


def no_motion(seed):
    x1 = (generator := np.random.default_rng(seed)).uniform(*IMAGE, (300, 2))
    return ov.Fundamental, _matches(x1, x1, generator), ov.Homography


def collinear_matches(seed):
    return ov.Homography, ov.synthetic.line_pair(300, seed=seed).data, ov.LinePair


def collinear_points(seed):
    return ov.Plane, ov.synthetic.line(300, dimension=3, seed=seed).data, ov.Line


def one_blob(seed):
    return ov.Line, ov.synthetic.point(300, noise=5, outliers=[0.05, 0.3, 0.6][seed % 3], seed=seed).data, ov.Point


DEGENERATE = [flat_scene, pure_rotation, no_motion, collinear_matches, collinear_points, one_blob]


def dominant_plane(seed):
    """285 inliers on a plane, 15 off it, and 100 outliers."""
    views = two_views(generator := np.random.default_rng(seed), 300, coplanar=0.95)
    data = [
        np.vstack([x + generator.normal(0, 0.5, x.shape), generator.uniform(*IMAGE, (100, 2))])
        for x in (views.x1, views.x2)
    ]
    return data, (views.x1[285:], views.x2[285:])


def epipolar_distances(model, x1, x2):
    lines = model.epipolar_lines(x1)
    return np.abs((lines[:, :2] * x2).sum(axis=1) + lines[:, 2])


def finds_dominated_geometry(seed):
    data, off_plane = dominant_plane(seed)
    fit = ov.fit(ov.Fundamental, *data)
    return bool(fit) and np.median(epipolar_distances(fit.model, *off_plane)) < 1.5


def finds(scene, **options):
    fit = ov.fit(scene.family, *scene.data, **options)
    return bool(fit) and fit.inliers[scene.inliers].mean() >= 0.9 and fit.inliers.sum() < 2 * scene.inliers.sum() + 10


def covers(make, seed):
    """Whether the 95% region holds the truth, for a prediction that suits the model."""
    scene = make(300, seed=seed)
    fit, exact = ov.fit(scene.family, *scene.data), [array[0] for array in scene.exact]

    def miss(model):
        if isinstance(model, ov.Homography):
            return model(exact[0]) - exact[1]
        if isinstance(model, ov.Fundamental):
            return np.array([model.epipolar_lines(exact[0]) @ np.append(exact[1], 1)])
        return np.array([model.normal @ exact[0] + model.offset])

    error = miss(fit.model)
    return error @ np.linalg.solve(fit.propagate(miss), error) <= {1: 3.841, 2: 5.991}[len(error)]
