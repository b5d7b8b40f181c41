"""Errors and scores of an answer against the truth. None of them calls outvote or a peer.

A pose is a rotation matrix and a translation. Angles are in degrees.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


def auc(error, limit):
    """A score whose mean over the cases is the area under their recall curve, from no error up to `limit`."""
    return lambda case, answer: 1 - np.fmin(error(case, answer) / limit, 1)


def angle_between(one, other):
    one, other = np.ravel(one), np.ravel(other)
    if not one.any():
        return np.inf
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other)), one @ other))


def angle_between_lines(one, other):
    return min(angle_between(one, other), angle_between(np.negative(one), other))


def turn_between(one, other):
    return np.degrees(2 * np.arcsin(np.minimum(np.linalg.norm(one - other) / 8**0.5, 1)))


def relative_pose_error(case, pose):
    return np.maximum(turn_between(pose[0], case.R), angle_between(pose[1], case.t))


def fundamental_error(case, matrix):
    """That of the nearest of the four poses which the matrix and the true calibration allow."""
    if not (np.isfinite(matrix).all() and matrix.any()):
        return np.inf
    left, _, right = np.linalg.svd(case.K2.T @ matrix @ case.K1)
    left, right = left * np.linalg.det(left), right * np.linalg.det(right)
    turn = min(turn_between(left @ quarter @ right, case.R) for quarter in (QUARTER_TURN, QUARTER_TURN.T))
    return max(turn, angle_between_lines(left[:, 2], case.t))


def transfer_error(case, matrix):
    x, y, w = matrix[:, :2] @ case.check1.T + matrix[:, 2:]
    return np.hypot(x / w - case.check2[:, 0], y / w - case.check2[:, 1]).mean()


def position_error(case, pose):
    return np.linalg.norm(np.ravel(pose[1]) @ pose[0] - case.t @ case.R)


def viewpoint_error(case, pose):
    """The turn, or the error in position as an angle seen from the scene, whichever is larger."""
    return np.maximum(turn_between(pose[0], case.R), np.degrees(position_error(case, pose) / case.depth))


def normal_error(case, normal):
    top = case.points[case.table]
    return angle_between_lines(normal, np.linalg.svd(top - top.mean(axis=0), full_matrices=False)[2][2])


def is_registered(case, pose):
    """Within 15° and 30 cm. The distance is taken at the source's centroid, so it does not depend on the origin."""
    true, centroid = case.T[:3], case.source.mean(axis=0)
    miss = (np.column_stack([pose[0], np.ravel(pose[1])]) - true) @ np.append(centroid, 1)
    return bool(turn_between(pose[0], true[:, :3]) < 15 and np.linalg.norm(miss) < 0.3)


def camera_error(truth, centers):
    """The median distance after the best similarity. Both map names to centres; one left out is infinitely wrong."""
    if len(centers) < 3:
        return np.inf
    found, true = np.array(list(centers.values())), np.array([truth[name] for name in centers])
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    turned = Rotation.align_vectors(true, found)[0].apply(found)
    errors = np.linalg.norm(turned * np.sum(turned * true) / np.sum(turned**2) - true, axis=1)
    return np.median([*errors, *[np.inf] * (len(truth) - len(errors))])


def best_pairing(gains):
    """The largest sum that takes at most one entry from each row and each column."""
    return gains[linear_sum_assignment(gains, maximize=True)].sum()


def f1(hits):
    """Of a table that says which found shape, by column, would do for which true one."""
    return 2 * best_pairing(hits) / sum(hits.shape)


def circle_f1(case, found):
    """Rows are x, y and radius. The centre and the radius may each be off by 2 px and 3% of the radius."""
    dx, dy, dr = (np.reshape(found, (1, -1, 3)) - case.circles[:, None]).transpose(2, 0, 1)
    tolerance = 2 + 0.03 * case.circles[:, [2]]
    return f1((np.hypot(dx, dy) < tolerance) & (abs(dr) < tolerance))


def tangent_offsets(ellipses):
    """How far from the origin each ellipse's tangent lies, for normals 15° apart."""
    ellipses, normals = np.reshape(ellipses, (-1, 5)), np.exp(1j * np.radians(np.arange(0, 360, 15)))
    own = normals * np.exp(-1j * ellipses[:, [4]])
    radii = np.hypot(ellipses[:, [2]] * own.real, ellipses[:, [3]] * own.imag)
    return ellipses[:, :2] @ [normals.real, normals.imag] + radii


def ellipse_f1(case, found):
    """Rows are x, y, two semi-axes and radians. An outline may be off by 1.5 px and 3% of the first semi-axis."""
    gaps = abs(tangent_offsets(found) - tangent_offsets(case.ellipses)[:, None]).max(axis=2)
    return f1(gaps < 1.5 + 0.03 * case.ellipses[:, [2]])


def along_segments(segments):
    """Points a pixel apart, and the segment of each. Two more coordinates make 5° of direction count as 2 px."""
    ends = np.ascontiguousarray(segments, float).reshape(-1, 4).view(complex)
    steps = ends[:, 1] - ends[:, 0]
    counts = np.maximum(np.rint(abs(steps)), 2).astype(int)
    places = np.concatenate([np.linspace(*pair, count) for pair, count in zip(ends, counts, strict=True)])
    owners = np.repeat(np.arange(len(ends)), counts)
    directions = np.exp(2j * np.angle(steps)) / np.sin(np.radians(5))
    return KDTree(np.column_stack([places, directions[owners]]).view(float)), owners


def segment_f1(case, found):
    """By length. Segments are paired one to one, so a broken or doubled line loses."""
    if not len(found):
        return 0.0
    (true, true_owners), (seen, owners) = along_segments(case.segments), along_segments(found)
    near = true.sparse_distance_matrix(seen, 2, output_type="ndarray")
    points, partners = np.unique([near["i"], owners[near["j"]]], axis=1)
    shared = np.zeros((true_owners.max() + 1, owners.max() + 1))
    np.add.at(shared, (true_owners[points], partners), 1)
    return 2 * best_pairing(np.minimum(shared, np.bincount(owners))) / (true.n + seen.n)


def face_overlap(case, labels):
    """The mean, over the points of true faces, of their face's intersection over union with its own segment."""
    faces = np.equal.outer(np.arange(case.labels.max() + 1), case.labels).astype(float)
    segments = np.equal.outer(labels, np.arange(np.max(labels) + 1)).astype(float)
    sizes, shared = faces.sum(axis=1, keepdims=True), faces @ segments
    return best_pairing(sizes * shared / np.maximum(sizes + segments.sum(axis=0) - shared, 1)) / sizes.sum()
