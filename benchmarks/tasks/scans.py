"""Point clouds: a table's plane, two scans brought together, and the faces of a machined part."""

from itertools import product
from types import SimpleNamespace

import dataset
import numpy as np
import scores
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from tasks import scan_peers
from tasks.task import Peer, Task, pose_of, verdict

import outvote as ov

PART_NOISE = 0.0005  # of the diagonal


def random_turn(case):
    """The files' clouds are nearly aligned, with each other or with the axes, which no entrant should gain from."""
    return Rotation.from_quat(np.random.default_rng(list(case.name.encode())).normal(size=4)).as_matrix()


def in_double_precision(cases, folder):
    return [SimpleNamespace(**vars(case) | {"points": case.points.astype(float)}) for case in cases]


def with_clouds(cases, folder):
    metres = {scan.name: scan.millimetres / 1000 for scan in dataset.read(folder, "scans")}

    def pair(case):
        turn, source, target = random_turn(case), metres[case.source.item()], metres[case.target.item()]
        return SimpleNamespace(name=case.name, source=source @ turn, target=target, T=case.T @ block_diag(turn, 1))

    return [pair(case) for case in cases]


def with_matches(cases, folder):
    return [SimpleNamespace(**vars(case), matches=scan_peers.fpfh_matches(case)) for case in with_clouds(cases, folder)]


def as_scanned(cases, folder):
    def scanned(case):
        sigma = PART_NOISE * scan_peers.diagonal(case.points)
        points = np.random.default_rng(0).normal(case.points @ random_turn(case), sigma)
        return SimpleNamespace(name=case.name, points=points, labels=case.labels)

    return [scanned(case) for case in cases]


def is_misplaced(case, pose):
    return not scores.is_registered(case, pose)


def our_faces(case, seed):
    kinds = [ov.Plane, ov.Cylinder, ov.Sphere, ov.Cone, ov.Torus]
    return ov.segment(kinds, case.points, connected=True, seed=seed).labels


PLANE_GRID = list(product((0.003, 0.005, 0.01), (100, 1_000)))
PAIR_GRID = list(product((0.075, 0.1), (100_000, 1_000_000)))
PART_GRID = list(product((0.0015, 0.002, 0.003, 0.005), (0.6, 0.8, 0.9)))
PLANE = Task(
    "Plane in a scan",
    "tables",
    "normal AUC@1°",
    scores.auc(scores.normal_error, 1),
    lambda case, seed: verdict(ov.fit(ov.Plane, case.points, seed=seed), lambda plane: plane.normal),
    [Peer("Open3D", "open3d", scan_peers.open3d_plane, [(0.01, 100)], PLANE_GRID)],
    in_double_precision,
    only_ok=True,
)
REGISTER = Task(
    "`register`, from the clouds",
    "scan_pairs",
    "share registered",
    scores.is_registered,
    lambda case, seed: verdict(ov.register(case.source, case.target, seed=seed), pose_of),
    [
        Peer("KISS-Matcher", "kiss_matcher", scan_peers.kiss_from_clouds, [(0.05,), (0.07,)]),
        Peer("Open3D", "open3d", scan_peers.open3d_from_clouds, [(0.075, 100_000)], PAIR_GRID),
    ],
    with_clouds,
    is_wrong=is_misplaced,
)
RIGID = Task(
    "`fit(Rigid)`, from FPFH matches",
    "scan_pairs",
    "share registered",
    scores.is_registered,
    lambda case, seed: verdict(ov.fit(ov.Rigid, *case.matches, seed=seed), pose_of),
    [
        Peer("KISS-Matcher", "kiss_matcher", scan_peers.kiss_from_matches, [(0.05,)]),
        Peer("Open3D", "open3d", scan_peers.open3d_from_matches, [(0.075, 100_000)], PAIR_GRID),
    ],
    with_matches,
    needs=["open3d"],
    is_wrong=is_misplaced,
)
PARTS = Task(
    "`segment`, five kinds",
    "parts",
    "overlap of faces, by area",
    scores.face_overlap,
    our_faces,
    [Peer("CGAL", "CGAL.CGAL_Shape_detection", scan_peers.cgal_labels, [(0.002, 0.8), (0.003, 0.6)], PART_GRID)],
    as_scanned,
)
