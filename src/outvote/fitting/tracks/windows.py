"""Tracks cut into windows of frames, within each of which some of them are complete."""

from collections.abc import Iterator

import numpy as np

from outvote.fitting.tracks.rigidity import LEAST_TRACKS, measure_rigidity, workspace_for

VIEWS = (6, 4, 3)  # of a window, evenly spread: the first number at which gaps leave this share of tracks whole
COMPLETE = 0.6
SHORTEST = 4  # steps between a window's first frame and its last, unless the tracks allow no such window
NEWCOMERS = 0.1  # of a window's tracks, that must be in no longer window over the same frames


class Windows:
    """Long windows tell motions apart best. Shorter ones are added where they hold further tracks.

    Attributes:
        frames: Those of each window, followed by -1 if they are few.
        seen: For each window, a mask of the tracks that are in all its frames.
    """

    def __init__(self, tracks: np.ndarray) -> None:
        self.table = np.ascontiguousarray(tracks.transpose(1, 2, 0), dtype=float)
        visible = np.isfinite(self.table).all(axis=1)
        # Tracks with gaps miss windows of many views.
        spans = len(visible) - visible[::-1].argmax(axis=0) - visible.argmax(axis=0)
        density = visible.sum() / spans[visible.any(axis=0)].sum() if visible.any() else 1.0
        views = next((views for views in VIEWS if density**views >= COMPLETE), VIEWS[-1])
        chosen = _choose(visible, views)
        self.seen = np.array([seen for _, seen in chosen], bool).reshape(len(chosen), len(tracks))
        self.workspace = workspace_for(views, len(tracks))
        self.frames = np.full((len(chosen), views), -1)
        for row, (frames, _) in zip(self.frames, chosen, strict=True):
            row[: len(frames)] = frames

    def errors(self, members: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each window and target, the mean squared error under the rigid motion of `members`, or NaN."""
        errors = np.empty((len(self.frames), len(targets)))
        measure_rigidity(self.table, self.frames, self.seen, members, targets, errors, self.workspace)
        return errors


def _choose(visible: np.ndarray, views: int) -> list[tuple[np.ndarray, np.ndarray]]:
    chosen: list[tuple[np.ndarray, np.ndarray]] = []
    last = len(visible) - 1
    for span in _spans(last):
        if span < SHORTEST and chosen:
            break
        for start in np.linspace(0, last - span, -(-(last - span) // max(span // 2, 1)) + 1).round():
            frames = np.unique(np.linspace(start, start + span, views).round().astype(int))
            seen = new = visible[frames].all(axis=0)
            for others, theirs in chosen:
                if others[0] <= start + span / 2 <= others[-1] and others[-1] - others[0] > span:
                    new = new & ~theirs
            if seen.sum() >= LEAST_TRACKS and new.sum() > NEWCOMERS * seen.sum():
                chosen.append((frames, seen))
    return chosen


def _spans(span: int) -> Iterator[int]:
    while span > 0:
        yield span
        span = max(span // 2, SHORTEST) if span > SHORTEST else span - 1
