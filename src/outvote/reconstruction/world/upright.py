"""Which way is up, from how cameras are held and moved."""

from typing import Literal

import numpy as np

from outvote.models.transforms.similarity import Similarity

# The weight of a guess at up, beside one for the cameras' x axes. It decides if those are within 6° of parallel.
GUESS_WEIGHT = 0.01
# The cameras look one way if the mean of their axes has this length: they are within about 35° of it.
ONE_WAY = 0.8
# They face the points' plane if that way has this cosine with its normal. A camera that is pitched down by 30° does.
FACING = 0.5
# They turn about its normal, as above the ground, if the mean of their y axes in the plane is shorter than this.
# Photos of a wall give one, or 0.7 if half of them lie on their side.
TURNING = 0.5
# So do cameras that are this many radians from upright and from sideways, as a rule. People hold them better.
CROOKED = np.radians(8)
# They also look down if they travel along their y axes by this many times their depth. Nobody climbs a wall so far.
CLIMB = 0.7
# The share of the points, nearest to their middle, that are taken for the ground. A few far ones would tilt it.
NEAR_SHARE = 0.95
# Nothing is known to be level to less than this angle, in radians.
LEAST_TILT = 0.03

# What the cameras all face, if anything. Images alone cannot prove which it is.
Plane = Literal["a wall", "the ground"] | None


def upright_frame(poses: np.ndarray, centers: np.ndarray, points: np.ndarray, depth: float) -> tuple[Similarity, Plane]:
    """Return the map that centres the points, makes their `depth` one, and points y up; and what they are taken for."""
    rights, downs, forwards = poses[:, :, :3].swapaxes(0, 1)
    level = rights.T @ rights / len(poses)
    up = _unit(np.linalg.solve(level + GUESS_WEIGHT * np.eye(3), -downs.mean(axis=0) - 1e-9 * downs[0]))
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    ground = np.cov(points[distances <= np.quantile(distances, NEAR_SHARE)].T)
    if (plane := _faced_plane(poses, centers / depth, up, np.linalg.eigh(ground)[1][:, 0])) == "the ground":
        level = sum(map(_by_flatness, (level, np.cov(centers.T), ground)))
        up = _unit(np.linalg.solve(level + GUESS_WEIGHT * np.eye(3), -forwards.mean(axis=0)))
    back = _unit(np.cross(rights[len(poses) // 2] + 1e-6 * downs[0], up))
    rotation = np.array([np.cross(up, back), up, back])
    return Similarity(1 / depth, rotation, -rotation @ np.median(points, axis=0) / depth), plane


def _faced_plane(poses: np.ndarray, centers: np.ndarray, up: np.ndarray, normal: np.ndarray) -> Plane:
    """Tell a flight from a walk along a wall, which has this `up`. `normal` is that of the points' plane."""
    _, down, forward = poses[:, :, :3].mean(axis=0)
    if np.linalg.norm(forward) < ONE_WAY or abs(normal @ _unit(forward)) < FACING:
        return None
    across = down - (down @ normal) * normal
    rolls = np.arctan2(np.abs(poses[:, 0, :3] @ up), np.abs(poses[:, 1, :3] @ up))
    if np.linalg.norm(across) < TURNING or np.median(np.minimum(rolls, np.pi / 2 - rolls)) > CROOKED:
        return "the ground"
    # Cameras at many distances from a leaning wall spread along it too, but less than towards it.
    return "the ground" if np.ptp(centers @ _unit(across)) > max(CLIMB, np.ptp(centers @ normal)) else "a wall"


def _by_flatness(spread: np.ndarray) -> np.ndarray:
    """From above, x axes, flight and ground may each be level. The flatter one is, the more it counts."""
    spread = spread / np.trace(spread)
    return spread * LEAST_TILT**2 / (np.linalg.eigvalsh(spread)[0] + LEAST_TILT**2)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
