"""A depth camera's distances come in steps. Each step would be an exact plane, so its points are spread over it."""

import numpy as np

from outvote.spatial.cloud_tree import build_tree, nearest_in

# This many points show the steps along a direction.
PROBES = 20_000
# There are steps if this share of the points repeat another's value,
REPEATED = 0.9
# if there are this many values,
FEWEST_VALUES = 4
# and if a step is less than this share of the cloud's width. Exact floors or shelves are farther apart.
LARGEST_STEP = 0.04
# A value shows no steps if one beside it has under this share of its points. It may be a plane among outliers.
LONE_VALUE = 0.01

# The direction of depth is sought among this many points,
SEARCHED = 4000
# from the chords between so many of them and this many neighbours each.
CENTRES, CHORDS = 300, 8
# At least this share of those chords lie within one step.
WITHIN_STEP = 0.1
# They rise by at most this many times their median, which is rounding.
MEDIANS_IN_BLUR = 5.0
# The direction is refined this many times on those, and as often on all that lie within a step.
REFINEMENTS = 6


def dither(points: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Spread the points over their steps, along each coordinate and along the depth of a frame that was turned."""
    probes = points[generator.choice(len(points), min(len(points), PROBES), replace=False)]
    width = float(np.linalg.norm(np.subtract(*np.quantile(probes[:SEARCHED], [0.99, 0.01], axis=0))))
    depth, blur = _likeliest_depth(probes[:SEARCHED])
    found = [(axis, *steps) for axis in np.eye(3) if (steps := _steps(probes @ axis, 0.0, width))]
    if all(abs(axis @ depth) < 0.999 for axis, _, _ in found) and (steps := _steps(probes @ depth, blur, width)):
        found.append((depth, *steps))
    spread = points
    for direction, values, sizes in found:
        shifts = np.interp(points @ direction, values, sizes) * generator.uniform(-0.5, 0.5, len(points))
        spread = spread + shifts[:, None] * direction
    return spread


def _steps(heights: np.ndarray, blur: float, width: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the values that these heights take and the step at each, if any. Gaps up to `blur` part no values."""
    heights = np.sort(heights)
    starts = np.flatnonzero(np.diff(heights, prepend=-np.inf) > blur)
    counts = np.diff(starts, append=len(heights))
    if len(starts) < FEWEST_VALUES or counts[counts > 1].sum() < REPEATED * len(heights):
        return None
    values = heights[starts + counts // 2]
    gaps = np.pad(np.diff(values), 2, "reflect")
    steps = np.median(np.lib.stride_tricks.sliding_window_view(gaps, 4), axis=1)  # they grow with the depth
    steps = np.minimum(steps, 2 * np.minimum(gaps[1:-2], gaps[2:-1]))
    is_sharp = np.abs(heights - values.repeat(counts)) < steps.repeat(counts) / 4
    is_fine = np.average(steps, weights=counts) < LARGEST_STEP * width
    beside = np.pad(counts, 1)
    is_in_run = (np.minimum(beside[:-2], beside[2:]) > LONE_VALUE * counts).repeat(counts)
    has_run = np.sum(is_in_run & is_sharp & (counts > 1).repeat(counts)) > REPEATED * np.sum(is_in_run)
    return (values, steps) if is_fine and has_run and is_sharp.mean() > REPEATED else None


def _likeliest_depth(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the direction to which most chords between neighbours are exactly square, and their rounding along it."""
    chords = points[nearest_in(build_tree(points), points[:CENTRES], CHORDS + 1)[1][:, 1:]] - points[:CENTRES, None]
    normals, chords = np.cross(chords[:, 0], chords[:, 1]), chords.reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-150
    direction = normals[(1 / (1 + 1e-4 - np.square(normals @ normals.T))).sum(axis=1).argmax()]
    least, blur = 1e-9 * np.median(np.abs(chords)) + 1e-150, np.inf
    for turn in range(2 * REFINEMENTS):
        rises = np.sort(np.abs(heights := chords @ direction))
        # The flattest chords lead to the direction but understate the rounding, which the later turns let grow.
        typical = int(WITHIN_STEP * len(rises)) // 2 if turn < REFINEMENTS else rises.searchsorted(blur) // 2
        blur = MEDIANS_IN_BLUR * rises[typical] + least
        weighted = chords * np.square(blur / np.hypot(blur, heights))[:, None]
        direction = np.linalg.eigh(weighted.T @ weighted)[1][:, 0]
    return direction, blur
