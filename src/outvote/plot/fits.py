"""Any `Fit`: its data with inliers and outliers told apart, and the histogram of its residuals."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.fitting.result import Fit
from outvote.plot.canvas import INLIER, MODEL, OUTLIER, axes, wide_figure
from outvote.plot.drawing import Drawing

BINS_PER_DECADE = 8  # so that a hundred inliers fill about ten bins
DECADES_EACH_WAY = 4  # from the threshold, which holds the outliers of any image


def overview(result: Fit[Any], /, *data: Any, names: Sequence[str] | None = None, figure: Any = None) -> Any:
    """Draw the data beside the histogram, under the verdict. Return the figure."""
    figure, drawing = wide_figure(figure), Drawing(result, data, names)
    left, right = figure.add_gridspec(1, 2, width_ratios=(3, 2))
    drawing.draw(figure.add_subplot(left if result.model is not None else 111, projection=drawing.projection))
    if result.model is not None:
        residuals(result, ax=figure.add_subplot(right))
    figure.suptitle(textwrap.fill(result.reason, 110), fontsize=11)
    return figure


def fit(result: Fit[Any], /, *data: Any, names: Sequence[str] | None = None, ax: Any = None) -> Any:
    """Draw the arrays that were fitted, and the model where it is a shape. `names` are those of their columns.

    Matches are strokes from one view to the next. Data of more than three dimensions show their first three.
    """
    drawing = Drawing(result, data, names)
    return drawing.draw(axes(ax, projection=drawing.projection))


def residuals(result: Fit[Any], /, *, ax: Any = None) -> Any:
    """Draw the histogram of the residuals with the threshold.

    Its scale is logarithmic, to hold inliers and outliers.
    """
    ax, values, threshold = axes(ax), result.residuals[np.isfinite(result.residuals)], result.threshold
    ax.set(xlabel="residual", ylabel="rows")
    if not len(values) or not threshold > 0:
        ax.text(0.5, 0.5, "no residuals", ha="center", transform=ax.transAxes)
        return ax
    # Bins meet at the threshold, and the outermost ones also take all that lies beyond them.
    last = BINS_PER_DECADE * DECADES_EACH_WAY
    bins = np.ceil(BINS_PER_DECADE * np.log10(np.maximum(values / threshold, 1e-30))).clip(-last, last).astype(int)
    counts = np.bincount(bins + last, minlength=2 * last + 1)
    edges = threshold * 10 ** (np.arange(-last - 1, last + 1) / BINS_PER_DECADE)
    ax.stairs(counts[: last + 1], edges[: last + 2], fill=True, color=INLIER, label="inliers")
    ax.stairs(counts[last + 1 :], edges[last + 1 :], fill=True, color=OUTLIER, label="outliers")
    ax.axvline(threshold, color=MODEL, label=f"threshold {threshold:.3g}")
    ax.set(xscale="log", xlim=(edges[min(bins.min(), -2) + last], edges[max(bins.max(), 2) + last + 1]))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.locator_params(axis="y", integer=True)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, columnspacing=1, handlelength=1)
    return ax
