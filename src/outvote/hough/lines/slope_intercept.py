"""Hough's original space, y = slope · x + intercept. It is for teaching: it has no cell for a vertical line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.hough.edgels.extraction import as_edges
from outvote.hough.peaks import checked_votes, find_peaks


@dataclass(frozen=True, eq=False)
class SlopeInterceptSpace:
    """`votes[i, j]` points lie on the line y = `slopes[i]` x + `intercepts[j]`."""

    votes: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray

    def peaks(self, count: int = 1) -> list[tuple[float, float, int]]:
        """The slope, intercept and votes of the highest local maxima."""
        cells = find_peaks(checked_votes(self.votes, (len(self.slopes), len(self.intercepts))), 1)[:count].tolist()
        return [(self.slopes.item(row), self.intercepts.item(column), votes) for row, column, votes in cells]


def slope_intercept_space(image: Any, slopes: Any, intercepts: Any) -> SlopeInterceptSpace:
    """Let each edge point vote, at each of the `slopes`, for the nearest of the rising `intercepts`."""
    slopes, intercepts = np.array(slopes, float), np.array(intercepts, float)
    if slopes.ndim != 1 or not len(slopes) or not np.isfinite(slopes).all():
        raise ValueError("slopes must be a list of finite numbers.")
    if intercepts.ndim != 1 or len(intercepts) < 2 or not (np.diff(intercepts) > 0).all():
        raise ValueError("intercepts must be a rising list of at least two numbers.")
    x, y = as_edges(image).points.T
    padded = np.pad(intercepts, 1, mode="reflect", reflect_type="odd")
    borders = (padded[1:] + padded[:-1]) / 2
    votes = np.array([np.histogram(y - slope * x, borders)[0] for slope in slopes], np.int32)
    return SlopeInterceptSpace(votes, slopes, intercepts)
