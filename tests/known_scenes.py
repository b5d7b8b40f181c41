"""Features and links made from known cameras and points, so that mapping is tested without images."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.reconstruction.linking.exif import Tags
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.mapper import build_model
from outvote.viewgraph.graph import Link

SIZE, MIDDLE = (800, 600), (399.5, 299.5)


def looking(center, target, up=(0, 1, 0)):
    """The pose of a level camera, in a world with y up."""
    forward = np.subtract(target, center) / np.linalg.norm(np.subtract(target, center))
    right = np.cross(forward, up) / np.linalg.norm(np.cross(forward, up))
    rotation = np.array([right, np.cross(forward, right), forward])
    return rotation, -rotation @ center


class Capture:
    """A view sees a point that is in its image, and whose normal, if it has one, is within 40° of facing it."""

    def __init__(self, poses, focals, points, normals=None, noise=0.2, tags=None, first=0):
        self.poses, self.focals, self.points = poses, np.broadcast_to(focals, len(poses)), points
        self.centers = np.array([-t @ rotation for rotation, t in poses])
        rng, self.photos, self.seen = np.random.default_rng(first), [], []
        codes = rng.integers(0, 127, (len(points), 16), dtype=np.int8)
        for view, (rotation, translation) in enumerate(poses):
            pixels = ov.Camera.pinhole(self.focals[view], MIDDLE).project(points @ rotation.T + translation)
            visible, towards = ((pixels > 0) & (pixels < SIZE)).all(axis=1), self.centers[view] - points
            if normals is not None:
                visible &= np.sum(towards * normals, axis=1) > math.cos(0.7) * np.linalg.norm(towards, axis=1)
            seen = np.flatnonzero(visible)
            pixels, name = pixels[seen] + rng.normal(0, noise, (len(seen), 2)), f"{first + view:03}.jpg"
            sizes, colors = self.focals[view] / np.linalg.norm(towards[seen], axis=1), np.zeros((len(seen), 3))
            arrays = pixels, pixels, 2 * sizes / np.median(self.focals) * np.median(self.distances()), colors
            self.photos.append(Photo(name, name, SIZE, tags[view] if tags else Tags(), *arrays, codes[seen]))
            self.seen.append(seen + 10**6 * first)

    def distances(self):
        return np.linalg.norm(self.points - self.centers[0], axis=1)

    def link(self, pairs):
        links = {}
        for a, b in pairs:
            rows = np.column_stack(np.intersect1d(self.seen[a], self.seen[b], return_indices=True)[1:])
            if len(rows) >= 20:
                link = Link((self.photos[a].points, self.photos[b].points), rows, None, False)
                links[a, b] = link._replace(matrix=ov.fit(ov.Fundamental, *link.points(), threshold=1).model.matrix)
        return links

    def build(self, camera=None, workers=1, control=None):
        return build_model(self.photos, [True] * len(self.photos), self.link, camera, workers, control)

    def worst_turn(self, model):
        """In degrees, between the true and the found rotation of any view from the first."""
        offsets = Rotation.from_matrix(
            [view.rotation.T @ self.poses[int(view.name[:3]) % 100][0] for view in model.views]
        )
        return np.degrees((offsets * offsets[0].inv()).magnitude().max())


def ring(count, distance, focal, degrees=360, **options):
    """Cameras around a lumpy ball of radius one."""
    rng = np.random.default_rng(1)
    normals = Rotation.random(2500, rng).apply([0, 0, 1])
    angles = np.radians(np.arange(count) * degrees / count)
    centers = distance * np.column_stack([np.sin(angles), np.full(count, 0.3), np.cos(angles)])
    poses = [looking(center, rng.normal(0, 0.1, 3)) for center in centers]
    return Capture(poses, focal, normals * rng.uniform(0.6, 1, (2500, 1)), normals, **options)


def flight(headings, columns, **options):
    """Strips from north to south, 30 m above rough ground that slopes by 3°, with the camera pointing down."""
    rng = np.random.default_rng(2)
    points = rng.uniform((-25, 0, -20), (15 * len(headings) + 10, 3, 8 * columns + 12), (250 * len(headings) + 900, 3))
    points[:, 1] += 0.05 * points[:, 0]
    poses = []
    for strip, heading in enumerate(np.radians(headings)):
        for column in range(columns):
            center = np.array([15 * strip, 30, 8 * column]) + rng.normal(0, 0.2, 3)
            target = center * (1, 0, 1) + rng.normal(0, 0.3, 3)
            poses.append(looking(center, target, (math.sin(heading), 0, -math.cos(heading))))
    return Capture(poses, 700, points, **options)
