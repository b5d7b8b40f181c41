"""Peers on point clouds. Lengths are in metres, except that CGAL's tolerance is a share of the cloud's diagonal."""

import numpy as np
from scipy.spatial import KDTree
from tasks.match_peers import CONFIDENCE

VOXEL = 0.05


def open3d_cloud(points):
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def open3d_plane(case, seed, threshold, samples):
    import open3d

    open3d.utility.random.seed(seed)
    equation, _ = open3d_cloud(case.points).segment_plane(threshold, 3, samples, CONFIDENCE)
    return equation[:3]


def fpfh_matches(case):
    """Each point of the thinned source, and the target's point with the nearest descriptor."""
    import open3d

    def described(points):
        cloud = open3d_cloud(points).voxel_down_sample(VOXEL)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * VOXEL, 30))
        cloud.orient_normals_towards_camera_location(cloud.get_center())
        support = open3d.geometry.KDTreeSearchParamHybrid(5 * VOXEL, 100)
        features = open3d.pipelines.registration.compute_fpfh_feature(cloud, support)
        return np.array(cloud.points), features.data.astype(np.float32)

    (source, wanted), (target, offered) = described(case.source), described(case.target)
    # In 33 dimensions a matrix product is faster than a tree.
    return source, target[np.argmin(np.square(offered).sum(axis=0) / 2 - wanted.T @ offered, axis=1)]


def open3d_ransac(matches, seed, threshold, samples):
    import open3d

    open3d.utility.random.seed(seed)
    registration = open3d.pipelines.registration
    found = registration.registration_ransac_based_on_correspondence(
        *map(open3d_cloud, matches),
        open3d.utility.Vector2iVector(np.indices((len(matches[0]), 2), np.int32)[0]),
        threshold,
        criteria=registration.RANSACConvergenceCriteria(samples, CONFIDENCE),
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(threshold),
        ],
    )
    return np.hsplit(found.transformation[:3], [3])


def open3d_from_matches(case, seed, threshold, samples):
    return open3d_ransac(case.matches, seed, threshold, samples)


def open3d_from_clouds(case, seed, threshold, samples):
    return open3d_ransac(fpfh_matches(case), seed, threshold, samples)


def kiss(method, clouds, voxel):
    from kiss_matcher import KISSMatcher, KISSMatcherConfig

    matcher = KISSMatcher(KISSMatcherConfig(voxel))
    found = getattr(matcher, method)(*(points.astype(np.float32) for points in clouds))
    return (np.array(found.rotation), np.array(found.translation)) if found.valid else None


def kiss_from_matches(case, seed, voxel):
    return kiss("prune_and_solve", case.matches, voxel)


def kiss_from_clouds(case, seed, voxel):
    return kiss("estimate", (case.source, case.target), voxel)


def diagonal(points):
    return np.linalg.norm(points.max(axis=0) - points.min(axis=0))


def cgal_labels(case, seed, tolerance, least_cosine):
    """Efficient RANSAC with all five kinds of shape. It needs normals, so their time counts."""
    from CGAL.CGAL_Kernel import Point_3, Vector_3
    from CGAL.CGAL_Point_set_3 import Point_set_3
    from CGAL.CGAL_Shape_detection import efficient_RANSAC

    points, cloud = case.points, Point_set_3()
    distances, neighbours = KDTree(points).query(points, 12)
    patches = points[neighbours] - points[neighbours].mean(axis=1)[:, None]
    normals = np.linalg.eigh(patches.mT @ patches).eigenvectors[:, :, 0]
    cloud.add_normal_map()
    for row in np.hstack([points, normals]).tolist():
        cloud.insert(Point_3(*row[:3]), Vector_3(*row[3:]))
    labels = cloud.add_int_map("label", -1)
    efficient_RANSAC(
        cloud,
        labels,
        min_points=max(len(points) // 200, 20),
        epsilon=tolerance * diagonal(points),
        cluster_epsilon=np.median(distances[:, -1]),
        normal_threshold=least_cosine,
        probability=0.01,
        **dict.fromkeys(["planes", "cones", "cylinders", "spheres", "tori"], True),
    )
    return np.array([labels.get(index) for index in range(len(points))])
