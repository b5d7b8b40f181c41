"""Pictures of rival models, and of rival methods."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from outvote.plot.canvas import INLIER, MODEL, OUTLIER, wide_figure

if TYPE_CHECKING:
    from outvote.fitting.classical.comparison import Comparison
    from outvote.fitting.selection import Selection

MOST_COLUMNS = 600  # rows of the data that a strip shows, one for each pixel of its width
SHADES = LinearSegmentedColormap.from_list("residuals", [INLIER, "#f7f7f7", MODEL])


def selection(result: "Selection", *, figure: Any = None) -> Any:
    """Draw how many rows each candidate fits within a distance, and the terms of its GRIC. Return the figure."""
    figure = wide_figure(figure)
    curves, bars = figure.subplots(1, 2)
    figure.suptitle(result.reason, wrap=True, fontsize="medium")
    scored = [candidate for candidate in result.ranking if candidate.gric]
    distances = np.geomspace(0.1, 300, 200) * result.sigma
    for place, candidate in enumerate(scored):
        counts = np.searchsorted(np.sort(candidate.fit.residuals), distances, side="right")
        curves.semilogx(distances, counts, linewidth=1.3 if place else 3, label=candidate.name)
    curves.set(xlabel="distance to the model", ylabel="rows within it", ylim=(0, None))
    bars.set(xlabel="GRIC, and its margin over the chosen model", yticks=[])
    if not scored:
        return figure
    terms, places = np.array([candidate.gric for candidate in scored]), np.arange(len(scored))
    starts = terms.cumsum(axis=1) - terms
    for term, (name, color) in enumerate([("error", MODEL), ("structure", INLIER), ("parameters", OUTLIER)]):
        drawn = bars.barh(places, terms[:, term], 0.6, starts[:, term], color=color, label=name)
    bars.bar_label(drawn, ["chosen", *(f"{candidate.margin:+,.1f}" for candidate in scored[1:])], padding=3)
    bars.set_yticks(places, [textwrap.fill(_with_status(each.name, each.fit.status), 20) for each in scored])
    bars.set(ylim=(len(scored) - 0.5, -1), xlim=(0, 1.25 * terms.sum(axis=1).max()))
    bars.legend(ncols=3, loc="upper center", frameon=False, handlelength=1, columnspacing=1)
    curves.legend(frameon=False)
    return figure


def comparison(result: "Comparison", *, figure: Any = None) -> Any:
    """Draw each method's residuals as a strip, beside its support and its time. Return the figure."""
    figure, trials = wide_figure(figure), result.trials
    strips, support, times = figure.subplots(1, 3, sharey=True, width_ratios=[3, 1, 1])
    order = np.argsort(trials[0].fit.residuals, kind="stable")
    shown = order[:: len(order) // MOST_COLUMNS + 1]
    threshold = result.threshold if result.threshold > 0 else max(trial.fit.threshold for trial in trials) or 1.0
    limits = threshold / 30, threshold * 30
    residuals = np.array([trial.fit.residuals[shown] for trial in trials]).clip(*limits)
    extent = 0, max(len(order), 1), len(trials) - 0.5, -0.5
    image = strips.imshow(residuals, SHADES, LogNorm(*limits), aspect="auto", interpolation="nearest", extent=extent)
    figure.colorbar(image, ax=strips, label=f"residual; white is {threshold:.3g}", pad=0.01)
    places = np.arange(len(trials))
    strips.hlines(places[1:] - 0.5, *extent[:2], color="white", linewidth=3)
    strips.set_yticks(places, [_with_status(trial.method, trial.fit.status) for trial in trials])
    strips.set_xlabel("rows, sorted by the default method's residual")
    for ax, values, label, style in (
        (support, [trial.support for trial in trials], "support", "{:,.0f}"),
        (times, [1000 * trial.seconds for trial in trials], "milliseconds", "{:,.1f}"),
    ):
        ax.bar_label(ax.barh(places, values, color=OUTLIER), fmt=style, padding=2)
        ax.set(xlabel=label, xlim=(0, 1.6 * max(values) or 1))
    return figure


def _with_status(name: str, status: str) -> str:
    return name if status == "ok" else f"{name} ({status.replace('_', ' ')})"
