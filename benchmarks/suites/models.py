"""`fit` for every model but the poses, which `cameras` has. The error is the exact points' mean distance from it."""

from functools import partial

import peers
from harness import Case, averaged

import outvote as ov
from outvote.consensus.estimator import Estimator
from outvote.fitting.arguments import as_arrays, as_family

SIZES = 100, 1_000, 10_000
VERDICT = "The peer is told the threshold. Outvote also estimates the noise, refines, and tests against chance."

make = ov.synthetic
MATRIX_PEERS = {
    "OpenCV RANSAC": partial(peers.opencv_matrix, "RANSAC"),
    "OpenCV MAGSAC": partial(peers.opencv_matrix, "USAC_MAGSAC"),
    "PoseLib": peers.poselib_matrix,
}
JOBS = {
    "Point": (make.point, {}),
    "Line": (make.line, {"scikit-image": partial(peers.scikit_image, "LineModelND", 2)}),
    "Line in 3D": (partial(make.line, dimension=3), {"scikit-image": partial(peers.scikit_image, "LineModelND", 2)}),
    "Plane": (make.plane, {"Open3D": peers.open3d_plane}),
    "Hyperplane in 4D": (make.hyperplane, {}),
    "Circle": (make.circle, {"scikit-image": partial(peers.scikit_image, "CircleModel", 3)}),
    "Circle in 3D": (partial(make.circle, dimension=3), {}),
    "Ellipse": (make.ellipse, {"scikit-image": partial(peers.scikit_image, "EllipseModel", 5)}),
    "Conic": (make.conic, {}),
    "Sphere": (make.sphere, {"pyRANSAC-3D": partial(peers.pyransac3d, "Sphere", 4)}),
    "Cylinder": (make.cylinder, {"pyRANSAC-3D": partial(peers.pyransac3d, "Cylinder", 5)}),
    "Cone": (make.cone, {}),
    "Torus": (make.torus, {}),
    "VanishingPoint": (make.vanishing_point, {}),
    "Translation": (make.translation, {"OpenCV": partial(peers.opencv_transform, "estimateTranslation2D")}),
    "Rigid": (make.rigid, {"scikit-image": partial(peers.scikit_image, "EuclideanTransform", 2)}),
    "Rigid in 3D": (
        partial(make.rigid, dimension=3),
        {"pycolmap": partial(peers.pycolmap_transform, "estimate_rigid3d_robust")},
    ),
    "Similarity": (make.similarity, {"OpenCV": partial(peers.opencv_transform, "estimateAffinePartial2D")}),
    "Similarity in 3D": (
        partial(make.similarity, dimension=3),
        {"pycolmap": partial(peers.pycolmap_transform, "estimate_sim3d_robust")},
    ),
    "Affine": (make.affine, {"OpenCV": partial(peers.opencv_transform, "estimateAffine2D")}),
    "Affine in 3D": (partial(make.affine, dimension=3), {"OpenCV": peers.opencv_affine_3d}),
    "Homography": (make.homography, MATRIX_PEERS),
    "Fundamental": (make.fundamental, MATRIX_PEERS),
    "AffineFundamental": (make.affine_fundamental, {}),
    "QuadraticTransform": (make.quadratic_transform, {}),
    "LinePair": (make.line_pair, {}),
    "HomographyPair": (make.homography_pair, {}),
    "Trifocal": (make.trifocal, {}),
    "Polynomial": (make.polynomial, {"scikit-learn": peers.scikit_learn}),
    "Regression on 10 columns": (partial(make.regression, features=10), {"scikit-learn": peers.scikit_learn}),
}
OTHER_SIZES = {"Ellipse": (30, 100, 1_000)}  # its peer takes seconds
OTHER_OUTLIERS = {"Regression on 10 columns": 0.2}


def distance(scene, model):
    family, arrays = as_arrays(as_family(scene.family), [array[:2000] for array in scene.exact])
    with Estimator(family, arrays) as exact:
        return exact.residuals(family.from_model(model, exact.frame)).mean()


def fit_case(job, size, scene, rivals, reason=VERDICT, **options):
    def ours():
        return fit.model if (fit := ov.fit(scene.family, *scene.data, **options)) else None

    rivals = {name: partial(peer, scene) for name, peer in rivals.items()}
    return Case(f"fit {job}", size, ours, rivals, partial(distance, scene), reason)


def case(job, count, outliers, seed):
    generate, rivals = JOBS[job]
    scene = generate(count, outliers=outliers, noise=peers.NOISE, seed=1000 + seed)
    return fit_case(job, f"{count:,} rows, {outliers:.0%} outliers", scene, rivals)


def cases():
    for job in JOBS:
        for count in OTHER_SIZES.get(job, SIZES):
            yield averaged(partial(case, job, count, OTHER_OUTLIERS.get(job, 0.4)))
