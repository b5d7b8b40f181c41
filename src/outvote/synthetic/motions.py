"""Feature tracks on rigid bodies, in a video of 1024×768 pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.geometry.points import homogeneous
from outvote.synthetic.two_views import DEPTHS, IMAGE, INTRINSICS

BODY_DEPTH = 5.0  # just in front of the background
BODY_RADIUS = 0.5  # in the same unit, so that a body is about 180 pixels wide
DRIFT = 8.0  # pixels a frame, of a wrong track


@dataclass(frozen=True)
class Tracks:
    """Segment it with `segment_tracks(tracks)`. In `labels`, 0 is the background and -1 a wrong track."""

    tracks: np.ndarray
    labels: np.ndarray


def tracks(
    count: int = 400,
    *,
    bodies: int = 2,
    frames: int = 20,
    outliers: float = 0.05,
    noise: float = 0.3,
    lifetime: int | None = None,
    zoom: float = 1.0,
    seed: int = 0,
) -> Tracks:
    """Generate tracks of a moving camera. Half lie on a deep background, and the rest on `bodies` that turn and travel.

    Each track is seen for about `lifetime` frames, by default all. The focal length grows by the factor `zoom`.
    """
    generator, times = np.random.default_rng(seed), np.linspace(0, 1, frames)[:, None]
    labels = generator.permutation(np.maximum(np.arange(count) * 2 * bodies // count - bodies + 1, 0) * (bodies > 0))

    def path(size: float) -> np.ndarray:
        return size * (times * generator.normal(size=3) + np.sin(np.pi * times) * generator.normal(0, 0.4, 3))

    rays = homogeneous(generator.uniform(*IMAGE, (count, 2))) @ np.linalg.inv(INTRINSICS).T
    world = np.repeat((rays * generator.uniform(BODY_DEPTH + 1, DEPTHS[1], (count, 1)))[:, None], frames, axis=1)
    for body in range(1, bodies + 1):
        angle, members = 2 * np.pi * body / bodies + seed, labels == body
        shape = generator.uniform(-BODY_RADIUS, BODY_RADIUS, (members.sum(), 3))
        turned = np.einsum("fij,pj->pfi", Rotation.from_rotvec(path(0.25)).as_matrix(), shape)
        world[members] = turned + path(0.4) + (1.5 * np.cos(angle), 1.1 * np.sin(angle), BODY_DEPTH)
    seen = np.einsum("fij,pfj->pfi", Rotation.from_rotvec(path(0.04)).as_matrix(), world - path(0.3))
    pixels = seen[..., :2] / seen[..., 2:] * INTRINSICS[0, 0] * zoom**times + INTRINSICS[:2, 2]
    labels[: round(outliers * count)] = -1
    pixels[labels < 0] += generator.normal(0, DRIFT, pixels[labels < 0].shape).cumsum(axis=1)
    if lifetime is not None:
        starts = generator.integers(-lifetime // 4, frames - 3 * lifetime // 4 + 1, (count, 1))
        pixels[(np.arange(frames) < starts) | (np.arange(frames) >= starts + lifetime)] = np.nan
    order = generator.permutation(count)
    return Tracks((pixels + generator.normal(0, noise, pixels.shape))[order], labels[order])
