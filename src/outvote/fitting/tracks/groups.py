"""Groups of tracks with their rigid motions, and the evidence against two of them being one body.

Errors are compared by the logs of their ratios, since each body and each video has its own noise. They are averaged
over the tracks, where GRIC would add them up: neighbouring tracks drift together, so more of them prove little more.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.fitting.tracks.reprojection import Motion
from outvote.fitting.tracks.video import Video

SUSPECT = 1 / 600  # image widths; a root mean square error of a pixel or two, below which no track is wrong
# The mean log error of right tracks is at most this far above its first quartile. Wrong ones raise it further.
WIDEST_SPREAD = 2.0
# Two groups that are never seen together count as far apart in their errors as unrelated bodies are.
UNSEEN_MISS = 9.0
UNSEEN_GROWTH = 1.0


class Group:
    """Some tracks, their motion, and the log of the error under it of each of the first `count` tracks."""

    def __init__(
        self, video: Video, members: np.ndarray, count: int, starts: Sequence[Motion], thorough: bool = False
    ) -> None:
        self.video, self.members, fitted = video, members, video.sample(members)
        self.motion = video.fit(fitted, starts, thorough)
        self.log_errors = video.log_errors(self.motion, np.arange(count))
        self.log_errors[fitted] += video.optimism(self.motion, fitted)
        self.noise = _mean(self.log_errors[members], math.inf)

    def are_wrong(self, tracks: np.ndarray, factors: Any) -> np.ndarray:
        """Return which of these tracks have so many times the members' error, and more than a tracker's."""
        known = np.sort(self.log_errors[self.members])  # NaN comes last
        quartile = known[np.count_nonzero(np.isfinite(known)) // 4]
        usual = quartile if self.noise - quartile > WIDEST_SPREAD else self.noise
        return self.log_errors[tracks] > np.maximum(usual + 2 * np.log(factors), 2 * math.log(SUSPECT))

    def miss(self, other: "Group") -> float:
        """Return the log of how much another group's errors grow under this one's motion: a cross-validation."""
        return _mean(self.log_errors[other.members] - other.log_errors[other.members], UNSEEN_MISS)


def fit_jointly(first: Group, second: Group, thorough: bool) -> tuple[Motion, float]:
    """Return one motion for two groups, and the sum of the logs of how much each group's errors grow under it.

    Both have the same say, however large they are. The fit starts from the first group's motion.
    """
    video, groups = first.video, (first, second)
    halves = [video.sample(group.members, 0.5) for group in groups]
    rows = np.concatenate(halves)
    motion = video.fit(rows, [first.motion, second.motion] if thorough else [first.motion], thorough)
    growths = [
        _mean(video.log_errors(motion, half) - group.log_errors[half], UNSEEN_GROWTH)
        for group, half in zip(groups, halves, strict=True)
    ]
    return motion, sum(growths) + 2 * video.optimism(motion, rows)


def _mean(values: np.ndarray, default: float) -> float:
    """Return the mean of the finite values, or `default` if there are none."""
    known = values[np.isfinite(values)]
    return float(known.sum()) / len(known) if len(known) else default
