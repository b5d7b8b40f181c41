"""The check of a model against the links, whose geometry was found without it."""

import functools
from typing import NamedTuple

import numpy as np

from outvote.reconstruction.mapping.motions import angles_between, relative_pose
from outvote.reconstruction.mapping.scene import LEAST_NOISE, Scene
from outvote.viewgraph.graph import Link, Links, Pair

# Matches that are tested of each link. They give its share of inliers to about 6%.
SAMPLE = 64
# A link contradicts the model if less than this share of its matches lie near their epipolar lines.
LEAST_SHARE = 0.5
# Near is within this share of the tolerance: an error that is shared by two images, and has one direction.
EPIPOLAR_LIMIT = 0.5
# The pairs' own rotations close a loop of three if they end within this angle, in degrees, of where they began.
LOOP_ANGLE = 5.0
# A view is in dispute if links with this share of its matches contradict the model. At the seam of a loop that did not
# close, about half do. Repeated things make false links, but weaker ones.
DISPUTED_SHARE = 0.3
# A model fits well if its epipolar errors are within this many times those of the links' own matrices, in three
# quarters of the matches. A matrix has seven freedoms for one pair alone, so it always fits a little better.
MOST_MISFIT = 1.5


class Check(NamedTuple):
    """A model's verdict, which is true unless it contradicts its images.

    Attributes:
        contradicting: The links whose matches the model does not explain.
        disputed: For each view, the share of its matches that are in those of them that are credible.
        misfit: The upper quartile of the model's epipolar errors over the links' own.
        explained: The matches in all other links between its views.
    """

    contradicting: list[Pair]
    disputed: np.ndarray
    misfit: float
    explained: int

    def __bool__(self) -> bool:
        return bool(self.disputed.max() < DISPUTED_SHARE)

    @property
    def fits_well(self) -> bool:
        """Whether there is no sign that another start would do better."""
        return bool(self.disputed.max() < DISPUTED_SHARE / 2 and self.misfit < MOST_MISFIT)


def check(scene: Scene, links: Links) -> Check:
    """Test every link between placed views. The model was built from a part of the matches, and this takes any."""
    links = {pair: link for pair, link in links.items() if scene.placed[list(pair)].all()}
    pairs, strengths = np.array(list(links)), np.array([link.strength for link in links.values()])
    pixels = np.array([link.points(np.arange(SAMPLE) * link.strength // SAMPLE) for link in links.values()])
    tolerances = np.array([photo.tolerance for photo in scene.photos])[pairs]
    errors = _epipolar_errors(scene, pairs, pixels, tolerances)
    own = np.array([_own_error(*each) for each in zip(links.values(), pixels, strict=True)]) / tolerances.mean(axis=1)
    misfits = np.median(errors, axis=1) / np.maximum(own, LEAST_NOISE)
    contradicting = [
        pair for pair, each in zip(links, errors, strict=True) if np.mean(each < EPIPOLAR_LIMIT) < LEAST_SHARE
    ]
    against, total = np.zeros(len(scene.placed)), np.bincount(pairs.ravel(), strengths.repeat(2), len(scene.placed))
    for pair in filter(_Loops(scene, links).is_credible, contradicting):
        against[list(pair)] += links[pair].strength
    order = np.argsort(misfits)
    quartile = order[np.searchsorted(np.cumsum(strengths[order]), 0.75 * strengths.sum())]
    explained = int(strengths.sum()) - sum(links[pair].strength for pair in contradicting)
    return Check(contradicting, against / np.maximum(total, 1), float(misfits[quartile]), explained)


def _epipolar_errors(scene: Scene, pairs: np.ndarray, pixels: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """Return the Sampson errors of matches (links, 2, SAMPLE, 2) under the model, as shares of the tolerance."""
    rays = scene.rays(np.repeat(pairs.ravel(), SAMPLE), pixels.reshape(-1, 2)).reshape(-1, 2, SAMPLE, 3)
    rays /= np.einsum("lvni,lvi->lvn", rays, scene.poses[pairs, 2, :3])[..., None]
    normals = np.cross(np.diff(scene.centers[pairs], axis=1)[:, None], rays)  # of each ray's epipolar plane
    slopes = np.einsum("lvij,lvnj->lvni", scene.poses[pairs, :2, :3], normals[:, ::-1])
    slopes *= (tolerances / scene.focals[pairs])[..., None, None]
    return np.abs(np.sum(normals[:, 0] * rays[:, 1], axis=-1)) / np.sqrt(np.sum(slopes**2, axis=(1, 3)) + 1e-300)


def _own_error(link: Link, pixels: np.ndarray) -> float:
    """Return the median error, in pixels and along one axis, of matches (2, SAMPLE, 2) under the link's own matrix."""
    first, second = np.concatenate([pixels, np.ones((2, SAMPLE, 1))], axis=2)
    lines = first @ link.matrix.T
    if link.planar:
        return float(np.median(np.abs(lines[:, :2] / lines[:, 2:] - second[:, :2]))) / 2**0.5
    slopes = np.hstack([lines[:, :2], second @ link.matrix[:, :2]])
    return float(np.median(np.abs(np.sum(lines * second, axis=1)) / np.linalg.norm(slopes, axis=1)))


class _Loops:
    """The links' own rotations, which are computed as they are needed."""

    def __init__(self, scene: Scene, links: Links) -> None:
        self.motion = functools.cache(lambda pair: relative_pose(scene, pair, links[pair]))
        self.partners: dict[int, set[int]] = {}
        for first, second in links:
            self.partners.setdefault(first, set()).add(second)
            self.partners.setdefault(second, set()).add(first)

    def is_credible(self, pair: Pair) -> bool:
        """A link is false if it lies on loops of three and closes none of them (Zach et al. 2010)."""
        thirds = sorted(self.partners[pair[0]] & self.partners[pair[1]])
        return not thirds or any(self._closes(*sorted((*pair, third))) for third in thirds)

    def _closes(self, a: int, b: int, c: int) -> bool:
        first, second, direct = map(self.motion, ((a, b), (b, c), (a, c)))
        if first is None or second is None or direct is None:
            return False
        return bool(angles_between(direct.rotation, second.rotation @ first.rotation) < np.radians(LOOP_ANGLE))
