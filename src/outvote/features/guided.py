"""Guided matching: a second search, only where the geometry says that a match can be."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.features.matching import ACROSS, Ranking
from outvote.features.records import Features, Matches
from outvote.geometry.cameras import Camera
from outvote.spatial.sweep import nearest_points

# Known matches whose parallax bounds a feature's place along its epipolar line. Eight surround it on all sides.
NEIGHBOURS = 8
# The stretch searched is longer at each end by this many of its widths, for the noise in those matches.
SLACK = 2.0
# Lowe's ratio of descriptor distances: within a window, nothing but this test speaks against a look-alike.
RATIO = 0.8


@dataclass(frozen=True)
class CalibratedRelation:
    """A `Rotation` or a `RelativePose` with its cameras, so that it can say where to search in pixels."""

    model: Any
    cameras: tuple[Camera, Camera]

    def turn(self, points: np.ndarray) -> np.ndarray:
        """Return where the rotation alone takes points of image 1."""
        return self.cameras[1].project(self.cameras[0].rays(points) @ self.model.rotation.T)

    def epipolar_tangents(self, points: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Return unit lines that follow the epipolar curves around `near`. Only a pinhole's curves are straight."""
        normals = self.cameras[0].rays(points) @ self.model.essential.T
        lines = np.einsum("ni,nij->nj", normals, self.cameras[1].tangents(near)) @ np.linalg.inv(self.cameras[1].matrix)
        return lines / np.linalg.norm(lines[:, :2], axis=1, keepdims=True)


def match_guided(features1: Features, features2: Features, known: Matches, model: Any, threshold: float) -> Matches:
    """Return the `known` matches, followed by those that `model` finds among the remaining features.

    A map such as `Homography` is searched around the mapped point. A model with `epipolar_lines` is searched along
    the line, but only as far as the parallax of the nearest known matches reaches: a wrong match on the right line
    would pass every later test in two views.

    Args:
        known: The inliers of `model`, from `match`.
        threshold: The fit's threshold.
    """
    if len(known) < NEIGHBOURS:
        return known
    if (
        known.pairs.dtype.kind == "f"
        or not ((known.pairs >= -1) & (known.pairs < (len(features1), len(features2)))).all()
    ):
        raise ValueError("known must be matches between these features, but its pairs are not rows of theirs.")
    # SIFT repeats a point for each of its orientations, and one match for a point is enough.
    rows = np.flatnonzero(~np.isin(_as_complex(features1.points), _as_complex(known.x1)))
    rest = features1[rows]
    width = np.sqrt(2) * threshold  # a residual is shared between both images, and here image 2 takes it all
    ranking = Ranking(rest, features2)
    centers, directions, lengths = expected_places(rest.points, known, model)
    ranking.compare_within(centers, directions, np.where(lengths > 0, lengths + SLACK * width, width), width)
    similarity = np.einsum(
        "ij,ij->i", features1.descriptors[known.pairs[:, 0]], features2.descriptors[known.pairs[:, 1]]
    )
    found = ranking.winners(RATIO, similarity.min())  # a new match must look as alike as the worst known one
    found.pairs[:, 0] = rows[found.pairs[:, 0]]
    return known + found[~np.isin(_as_complex(found.x2), _as_complex(known.x2))]


def expected_matches(features1: Features, known: Matches, model: Any) -> Matches:
    """Return where `model` and the `known` matches expect each other feature, with -1 for its row in image 2.

    A corner that the detector missed in image 2 can still be found from here, by `align`.
    """
    if len(known) < NEIGHBOURS:
        return known[:0]
    rows = np.setdiff1d(np.arange(len(features1)), known.pairs[:, 0])
    x1 = features1.points[rows]
    x2 = expected_places(x1, known, model)[0]
    return Matches(np.column_stack([rows, np.full(len(rows), -1)]), x1, x2, np.zeros(len(rows)))[np.isfinite(x2[:, 0])]


def expected_places(points: np.ndarray, known: Matches, model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the middle, direction and half length of each point's stretch in image 2. A map's has no length."""
    with np.errstate(divide="ignore", invalid="ignore"):  # the epipole has no line, and the horizon no image
        if isinstance(model, CalibratedRelation):
            if not hasattr(model.model, "essential"):
                return model.turn(points), ACROSS, np.zeros(len(points))
            guesses = _guesses(points, known)
            return _stretches(guesses, model.epipolar_tangents(points, np.median(guesses, axis=1)))
        if hasattr(model, "epipolar_lines"):
            return _stretches(_guesses(points, known), model.epipolar_lines(points))
        return model(points), ACROSS, np.zeros(len(points))


def _guesses(points: np.ndarray, known: Matches) -> np.ndarray:
    """Return where each point would be in image 2 if it moved like each of its known neighbours."""
    linear = np.linalg.lstsq(known.x1 - known.x1.mean(axis=0), known.x2 - known.x2.mean(axis=0), rcond=None)[0]
    nearest = nearest_points(known.x1, points, NEIGHBOURS)[1]
    return (points @ linear)[:, None] + (known.x2 - known.x1 @ linear)[nearest]


def _stretches(guesses: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the part of each line that the guesses cover."""
    directions = lines[:, 1::-1] * (-1, 1)
    along = np.sort(np.einsum("ikj,ij->ik", guesses, directions), axis=1)
    low, high = along[:, 1], along[:, -2]  # one neighbour may itself be wrong
    return directions * ((low + high) / 2)[:, None] - lines[:, :2] * lines[:, 2:], directions, (high - low) / 2


def _as_complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]
