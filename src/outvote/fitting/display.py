"""This module turns results into tables, for a terminal or as HTML for a notebook."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from outvote.io.terminal import spell


def summary(fit: Any) -> dict[str, Any]:
    """Return the facts to show of a `Fit` that has a model, by name."""
    return {
        "status": fit.status,
        **model_fields(fit.model),
        **model_fields(fit.twin, "twin"),
        "inliers": f"{fit.inliers.sum():,} of {len(fit.inliers):,}",
        "noise": f"{fit.sigma:.3g}",
        "threshold": f"{fit.threshold:.3g}",
        "samples": f"{fit.iterations:,}" + f", for a confidence of {fit.confidence:.1%}" * (fit.confidence >= 0),
    }


def model_fields(model: Any, name: str = "") -> dict[str, Any]:
    """Return a model's numbers by name, with those of the models inside it."""
    if not dataclasses.is_dataclass(model):
        return {} if model is None else {name or "model": model}
    parts = (model_fields(value, f"{name} {field}".strip()) for field, value in vars(model).items())
    return {name: value for part in parts for name, value in part.items()}


def html_table(caption: str, rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> str:
    """Return HTML with a caption over rows, each of which begins with its name. All text is escaped."""
    from html import escape

    def cell(tag: str, value: Any) -> str:
        font = ";font-family:monospace" if getattr(value, "ndim", 0) else ""
        text = f"{value:.6g}" if header and isinstance(value, float) else "\n".join(spell(value))
        return f'<{tag} style="text-align:left;vertical-align:top;white-space:pre{font}">{escape(text)}</{tag}>'

    lines = ["".join(cell("th", name) for name in header)] if header else []
    lines += [cell("th", name) + "".join(cell("td", value) for value in values) for name, *values in rows]
    return f"<p>{escape(caption)}</p><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def fit_as_html(fit: Any) -> str:
    table = html_table(fit.reason, () if fit.model is None else summary(fit).items())
    return table if fit.simpler is None else table + fit_as_html(fit.simpler)
