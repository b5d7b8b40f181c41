"""Scenes as a scanner samples them, with the face that each point lies on."""

import numpy as np
from scipy.spatial.transform import Rotation


def box_faces(low, high):
    """Each face is a corner and two edges. The underside is hidden."""
    low, edges = np.array(low, float), np.diag(np.subtract(high, low))
    faces = [(low + side * edges[axis], edges[axis - 1], edges[axis - 2]) for axis in range(3) for side in (0, 1)]
    return faces[:4] + faces[5:]


def room_faces(seed):
    """A floor, two walls, and boxes that stand about at any angle."""
    generator, (x, y, z) = np.random.default_rng(seed), np.eye(3)
    faces = [(0 * x, 5 * x, 4 * y), (0 * x, 5 * x, 2 * z), (0 * x, 4 * y, 2 * z)]
    for _ in range(12):
        turn = Rotation.from_euler("z", generator.uniform(0, 6)).as_matrix()
        place = generator.uniform((0.7, 0.7, 0), (4.3, 3.3, 0))
        box = box_faces((0, 0, 0), generator.uniform(0.25, (0.7, 0.7, 1.4)))
        faces += [(turn @ corner + place, turn @ first, turn @ second) for corner, first, second in box]
    return faces


def scan(faces, count, noise, seed=0):
    generator, faces = np.random.default_rng(seed), np.array(faces, float)
    areas = np.linalg.norm(np.cross(faces[:, 1], faces[:, 2]), axis=1)
    labels = generator.choice(len(faces), count, p=areas / areas.sum())
    points = faces[labels, 0] + np.einsum("ni,nij->nj", generator.random((count, 2)), faces[labels, 1:])
    return points + generator.normal(0, noise, points.shape), labels
