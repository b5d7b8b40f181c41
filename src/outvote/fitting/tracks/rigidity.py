"""How far tracks are from being views of one rigid body."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, BOOL_2D, F64_2D, F64_3D, I64_1D, I64_2D
from outvote.fitting.tracks.cameras import ERROR, PARALLAX, ROWS, dot, fit_cameras, triangulate

LEAST_TRACKS = 8  # in a window; six determine the cameras
MOST_TRACKS = 96  # that take part in a fit


class Workspace(NamedTuple):
    """The memory that `measure_rigidity` works in."""

    views: F64_3D  # the tracks at hand: (views, 2, tracks)
    table: F64_2D  # a column for each of them; see `cameras`
    chosen: I64_1D  # their places in the list that they came from
    cameras: F64_2D
    system: F64_3D
    frame: F64_2D  # for each view its centre, and for the first also the scale of all
    fitted: BOOL_1D  # a mask of all tracks


def workspace_for(views: int, tracks: int) -> Workspace:
    """Allocate a workspace for windows of so many views, over so many tracks."""
    columns = np.empty((views, 2, tracks)), np.empty((ROWS, tracks)), np.empty(tracks, np.intp)
    return Workspace(
        *columns, np.empty((views, 12)), np.empty((2, 12, 12)), np.empty((views, 3)), np.zeros(tracks, bool)
    )


@kernel
def measure_rigidity(
    tracks: F64_3D,
    windows: I64_2D,
    seen: BOOL_2D,
    members: I64_1D,
    targets: I64_1D,
    errors: F64_2D,
    workspace: Workspace,
) -> None:
    """Fit cameras to the `members` in each window, and write each target's mean squared error there, or NaN.

    `tracks` has shape (frames, 2, tracks). A window lists frames, the reference first, and ends in -1 if short.
    """
    views, table, chosen, cameras, system, frame, fitted = workspace
    for window in range(len(windows)):
        size = 0
        for view in range(windows.shape[1]):
            size += windows[window, view] >= 0
        for index in range(len(targets)):
            errors[window, index] = np.nan
        count = _choose(members, seen[window], MOST_TRACKS, chosen)
        if count < LEAST_TRACKS:
            continue
        for index in range(count):
            fitted[members[chosen[index]]] = True
        _gather(tracks, windows[window], size, members, chosen, count, frame, True, views)
        fit_cameras(views, size, count, table, system, cameras)
        # The cameras have absorbed some of their own tracks' noise.
        equations = 2 * size - 3
        inflation = count * equations / max(count * equations - (11 * size - 15), 1)
        count = _choose(targets, seen[window], len(targets), chosen)
        _gather(tracks, windows[window], size, targets, chosen, count, frame, False, views)
        for index in range(count):
            table[PARALLAX, index] = 0.0
        for _ in range(2):
            triangulate(views, 1, size, count, cameras, table)
        for index in range(count):
            scale = inflation if fitted[targets[chosen[index]]] else 1.0
            errors[window, chosen[index]] = table[ERROR, index] * scale / (equations * frame[0, 2] ** 2)
        for track in members:
            fitted[track] = False


@subkernel
def _choose(candidates: np.ndarray, seen: np.ndarray, limit: int, chosen: np.ndarray) -> int:
    count = 0
    for index in range(len(candidates)):
        if seen[candidates[index]] and count < limit:
            chosen[count] = index
            count += 1
    return count


@subkernel
def _gather(
    tracks: np.ndarray,
    window: np.ndarray,
    size: int,
    listed: np.ndarray,
    chosen: np.ndarray,
    count: int,
    frame: np.ndarray,
    fresh: bool,
    views: np.ndarray,
) -> None:
    """Copy tracks into `views`, each view centred and all scaled alike, in a `fresh` frame or the last one."""
    for view in range(size):
        for axis in range(2):
            values, total = views[view, axis], 0.0
            for index in range(count):
                values[index] = tracks[window[view], axis, listed[chosen[index]]]
                total += values[index]
            frame[view, axis] = total / count if fresh else frame[view, axis]
            for index in range(count):
                values[index] -= frame[view, axis]
        if fresh and view == 0:
            frame[0, 2] = math.sqrt(
                count / (dot(views[0, 0], views[0, 0], count) + dot(views[0, 1], views[0, 1], count) + 1e-30)
            )
        for axis in range(2):
            for index in range(count):
                views[view, axis, index] *= frame[0, 2]
