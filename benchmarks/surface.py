"""The accuracy and the completeness of the mesh of a rendered walk, at 0.2% of the scene's diagonal.

Accuracy is the share of the mesh's area that is so near the true surface. Completeness is the share of all photos'
pixels, but for the sky, whose true point is so near the mesh.
"""

import cells
import numpy as np
import open3d
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import outvote as ov

TOLERANCE = 0.002
SAMPLES = 30_000


def true_points(views, step):
    pixels = np.mgrid[: views[0].size[0] : step, : views[0].size[1] : step].reshape(2, -1).T
    points = np.concatenate([view.unproject(pixels) for view in views])
    return points[np.isfinite(points[:, 0])]


def in_true_frame(model, views, points):
    turns = [true.rotation.T @ found.rotation for true, found in zip(views, model.views, strict=True)]
    true, found = (np.array([view.center for view in each]) for each in (views, model.views))
    scale = np.linalg.norm(true - true.mean(axis=0)) / np.linalg.norm(found - found.mean(axis=0))
    return scale * Rotation.from_matrix(turns).mean().apply(points - found.mean(axis=0)) + true.mean(axis=0)


def main():
    views = ov.synthetic.render_views(12, size=(1024, 768), step=8.0)
    model = ov.reconstruction.reconstruct([view.image for view in views])
    corners = in_true_frame(model, views, np.concatenate([part.vertices[part.faces.ravel()] for part in model.mesh]))
    triangles, seen = corners.reshape(-1, 3, 3), true_points(views, 8)
    tolerance = TOLERANCE * np.linalg.norm(np.ptp(seen, axis=0))

    areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    middles = triangles[np.random.default_rng(0).choice(len(areas), SAMPLES, p=areas / areas.sum())].mean(axis=1)
    misses = KDTree(true_points(views, 2), balanced_tree=False).query(middles, distance_upper_bound=tolerance)[0]

    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(np.float32(corners), np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))
    gaps = scene.compute_distance(np.float32(seen)).numpy()
    shares = (cells.percent(np.mean(distances < tolerance)) for distances in (misses, gaps))
    print("\n### The surface\n", cells.header(["Rendered photos", "Within", "Accuracy", "Completeness"]), sep="\n")
    print(cells.line([len(views), f"{TOLERANCE:.1%} of the scene's diagonal", *shares]))


if __name__ == "__main__":
    main()
