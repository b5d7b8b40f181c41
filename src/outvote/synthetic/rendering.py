"""Photos of a town square that does not exist, with their true cameras and depth."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from outvote.synthetic.raycasting import ShadowMap, Solids, look_at, photograph
from outvote.synthetic.town import crates, town_square

ORBIT_RADIUS = 10.5  # metres, between the pavilion and the houses
EYE_HEIGHT = 3.4  # metres, from where the paving shows too
TARGET = 0.0, 0.0, 2.2  # metres, with z up: the pavilion's middle
FOCAL_LENGTH = 0.9  # of the image's longer side, as in a phone
VIEWS_KEPT = 16  # rendered images, which is enough for the demo's walk


@dataclass(frozen=True, eq=False)
class View:
    """A view is a camera, `x ~ K (rotation X + translation)`, and what it sees. Pixels are rendered when first used."""

    K: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    size: tuple[int, int]
    seed: int
    movers: Solids = field(repr=False)

    @property
    def image(self) -> np.ndarray:
        """The image is uint8, in RGB."""
        return _render(self)[0]

    @property
    def depth(self) -> np.ndarray:
        """This is each pixel's z in the camera's frame, in metres. The sky's is infinite."""
        return _render(self)[1]

    @property
    def labels(self) -> np.ndarray:
        """A pixel's label is 0 if it shows the still scene, or else the number of a moving crate."""
        return _render(self)[2]

    @property
    def center(self) -> np.ndarray:
        """This is where the camera stands."""
        return -self.translation @ self.rotation

    def project(self, points: Any) -> np.ndarray:
        """Give the pixels of world points."""
        seen = (np.asarray(points) @ self.rotation.T + self.translation) @ self.K.T
        return seen[..., :2] / seen[..., 2:]

    def unproject(self, pixels: Any) -> np.ndarray:
        """Give the world points that (n, 2) pixels show. The sky and pixels outside the image give NaN."""
        from scipy.ndimage import map_coordinates

        pixels = np.asarray(pixels, float)
        # On a plane, inverse depth is linear in the pixel.
        nearness = map_coordinates(1 / self.depth, pixels.T[::-1], float, order=1)
        rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(self.K).T
        return (rays / np.where(nearness > 0, nearness, np.nan)[:, None] - self.translation) @ self.rotation


def render_views(
    count: int = 2,
    *,
    size: tuple[int, int] = (640, 480),
    step: float = 6.0,
    poses: Sequence[tuple[Any, Any]] | None = None,
    focal_length: float | None = None,
    moving: int = 0,
    seed: int = 0,
) -> list[View]:
    """Render views of a pavilion in a square, from a walk around it. Only the last few used are kept in memory.

    Args:
        count: How many.
        size: Width and height in pixels.
        step: Degrees of the walk from one view to the next.
        poses: A (rotation, translation) for each view, in place of the walk. The pavilion stands at the origin,
            z is up, and the houses are 14 m away.
        focal_length: In pixels; by default 0.9 times the longer side.
        moving: How many crates, up to three, tumble in front of the pavilion. Each has its own rigid motion.
        seed: Chooses the houses and all textures.
    """
    if len(size) != 2 or min(size) < 1:
        raise ValueError(f"size must be a positive width and height, not {size}.")
    if not 0 <= moving <= 3:
        raise ValueError(f"moving must be between 0 and 3, not {moving}.")
    focal = focal_length or FOCAL_LENGTH * max(size)
    K = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    if poses is None:
        poses = [_pose_on_walk(np.radians(step * index)) for index in range(count)]
    return [
        View(K, np.array(rotation, float), np.array(translation, float), size, seed, crates(moving, index))
        for index, (rotation, translation) in enumerate(poses)
    ]


def _pose_on_walk(angle: float) -> tuple[np.ndarray, np.ndarray]:
    """The walk and the gaze waver: cameras on a circle that all face one point leave the focal length open."""
    radius, height = ORBIT_RADIUS + 0.6 * np.sin(3 * angle), EYE_HEIGHT + 0.7 * np.sin(4 * angle)
    target = TARGET + 0.35 * np.sin(np.array([7, 5, 9]) * angle)
    return look_at(np.array([radius * np.sin(angle), -radius * np.cos(angle), height]), target)


@functools.lru_cache(2)
def _town(seed: int) -> tuple[Solids, ShadowMap]:
    solids = town_square(seed)
    return solids, ShadowMap.on(solids)


@functools.lru_cache(VIEWS_KEPT)
def _render(view: View) -> tuple[np.ndarray, ...]:
    still, shadows = _town(view.seed)
    image, depth, seen = photograph([*still, *view.movers], shadows, view.K, view.rotation, view.center, view.size)
    layers = image, depth, np.maximum(seen - len(still) + 1, 0).astype(np.uint8)
    for layer in layers:
        layer.setflags(write=False)
    return layers
