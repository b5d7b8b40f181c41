"""Matches for calibrated cameras, in images of 1024×768 pixels."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation as Turn

from outvote.geometry.cameras import Camera, as_camera
from outvote.models.poses.absolute_pose import AbsolutePose, PoseAndFocal
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.poses.rotation import Rotation, RotationAndFocal
from outvote.synthetic.scene import Scene, corrupt
from outvote.synthetic.two_views import DEPTHS, IMAGE, INTRINSICS


def relative_pose(
    count: int = 200,
    *,
    outliers: float = 0.3,
    noise: float = 0.5,
    camera: Any = INTRINSICS,
    direction: Any = None,
    coplanar: float = 0.0,
    distant: float = 0.0,
    seed: int = 0,
) -> Scene:
    """Generate two views of a volume.

    Of its points, the share `coplanar` is on a plane and the share `distant` at infinity.
    """
    generator, camera = np.random.default_rng(seed), as_camera(camera)
    x1, points = _visible_points(generator, camera, count, coplanar)
    points[count - round(distant * count) :] *= 1e9
    direction = generator.normal(size=3) * (1, 1, 0.4) if direction is None else np.asarray(direction, dtype=float)
    direction = direction / np.linalg.norm(direction)
    # The second camera turns to keep the middle of the volume in view.
    seen = np.append(-direction[:2], np.sqrt(np.mean(DEPTHS) ** 2 - direction[:2] @ direction[:2]))
    pose = RelativePose(_small_turn(generator, camera) @ Turn.align_vectors(seen, (0, 0, 1))[0].as_matrix(), direction)
    exact = [x1, camera.project(pose(points))]
    return corrupt(generator, pose, exact, [IMAGE, IMAGE], outliers, noise, RelativePose.given(camera))


def rotation(
    count: int = 200,
    *,
    outliers: float = 0.3,
    noise: float = 0.5,
    camera: Any = INTRINSICS,
    focal_known: bool = True,
    seed: int = 0,
) -> Scene:
    """Generate two views from one place."""
    generator, camera = np.random.default_rng(seed), as_camera(camera)
    x1, points = _visible_points(generator, camera, count, 0.0)
    model = Rotation(_small_turn(generator, camera))
    exact = [x1, camera.project(model(points))]
    family = Rotation.given(camera)
    if not focal_known:
        model = RotationAndFocal(model.rotation, camera.intrinsics[0])
        family = Rotation.given(principal_point=camera.matrix[:2, 2])
    return corrupt(generator, model, exact, [IMAGE, IMAGE], outliers, noise, family)


def absolute_pose(
    count: int = 200,
    *,
    outliers: float = 0.3,
    noise: float = 0.5,
    camera: Any = INTRINSICS,
    focal_known: bool = True,
    coplanar: float = 0.0,
    seed: int = 0,
) -> Scene:
    """Generate one view of known points, of which the share `coplanar` is on a plane. Only the pixels are noisy."""
    generator, camera = np.random.default_rng(seed), as_camera(camera)
    pixels, points = _visible_points(generator, camera, count, coplanar)
    pose = AbsolutePose(Turn.from_quat(generator.normal(size=4)).as_matrix(), generator.normal(0, 3, 3))
    world = (points - pose.translation) @ pose.rotation
    box = world.min(axis=0, initial=np.inf), world.max(axis=0, initial=-np.inf)
    family = AbsolutePose.given(camera)
    if not focal_known:
        pose = PoseAndFocal(pose.rotation, pose.translation, camera.intrinsics[0])
        family = AbsolutePose.given(principal_point=camera.matrix[:2, 2])
    return corrupt(generator, pose, [pixels, world], [IMAGE, box], outliers, (noise, 0.0), family)


def _visible_points(
    generator: np.random.Generator, camera: Camera, count: int, coplanar: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give pixels, and the points in the camera's frame that they show. A long lens looks at a smaller volume."""
    pixels = generator.uniform(*IMAGE, (count, 2))
    rays, distance = camera.rays(pixels), np.mean(DEPTHS)
    plane = np.append(generator.uniform(0.2, 0.5, 2) * generator.choice([-1, 1], 2), 1) / distance  # plane @ X = 1
    ranges = distance + (generator.uniform(*DEPTHS, count) - distance) / _zoom(camera)
    return pixels, rays * np.where(np.arange(count) < coplanar * count, 1 / (rays @ plane), ranges)[:, None]


def _small_turn(generator: np.random.Generator, camera: Camera) -> np.ndarray:
    return Turn.from_rotvec(generator.normal(0, 0.1 / _zoom(camera), 3)).as_matrix()


def _zoom(camera: Camera) -> float:
    return max(camera.intrinsics[0] / INTRINSICS[0, 0], 1.0)
