"""The course of a routine fit: what `Estimation` would do, with next to no Python until something unusual turns up."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.data.intake import NO_QUALITY, as_three, inform, take_in
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.uncertainty import Curvature
from outvote.consensus.pool import Workspaces, idle, take_bench
from outvote.consensus.routine import RIVALLED, SETTLED, settle, settle_rivalled
from outvote.fitting.arguments import Options
from outvote.fitting.estimation import Estimation, budget_for
from outvote.fitting.result import Fit
from outvote.fitting.verdict import explain

M = TypeVar("M")


def fit_routinely(
    family: Family[M], arrays: Sequence[np.ndarray], quality: np.ndarray | None, options: Options
) -> Fit[M]:
    """For float64 arrays that fit in a table, routine options, and a family with the usual search."""
    code, rows, ranks = family.code or compiled(family), len(arrays[0]), NO_QUALITY if quality is None else quality
    first, second, third = as_three(family.columns(arrays)) if code.absent is None else (*arrays, *code.absent)
    residuals, summary, budget = np.empty(rows), np.empty(code.layout.length), budget_for(family, quality, options)
    bench, seed, given = take_bench(), options.seed, options.threshold or 0.0
    if code.knows:  # numbers that depend on the frame
        take_in(bench.space.handle, code.record, seed, given, True, False, ranks, first, second, third)
        inform(bench.space, family)
    report = settle(
        bench.handle, code.records, seed, given, budget, options.confidence, residuals, summary,
        code.knows, ranks, first, second, third,
    )  # fmt: skip
    if report[0] == RIVALLED:
        report = settle_rivalled(bench.handle, code.records, given, options.confidence, residuals, summary)
    outcome, inliers, unusable, threshold, sigma, samples, confidence = report
    if outcome != SETTLED:
        with Workspaces() as pool:
            pool.benches.append(bench)
            return Estimation(family, arrays, quality, options, pool, begun=bench).run(outcome=outcome)
    idle.append(bench)
    reason, model = partial(explain, "ok", family, inliers, rows, unusable), code.layout.model(family, summary)
    return Fit("ok", reason, model, residuals, threshold, sigma, samples, confidence, None, Curvature(family, summary))
