"""Workspaces are sized for a family and its data, and lent out again, so that a fit allocates next to nothing."""

import collections
import functools
import math
import os
from typing import Any

import numpy as np

from outvote.consensus import state
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.state import (
    BATCH,
    CAPACITY,
    PADDING,
    Grid,
    Noise,
    Outcome,
    PointSet,
    Progress,
    Request,
    Scratch,
    Workspace,
)

# A workspace holds this many points, or `CAPACITY`. Few sizes mean that most fits find one waiting.
SMALL_CAPACITY = 512
MEDIUM_CAPACITY = 2048
# Idle workspaces are kept for this many pairs of a family and a size, those used last.
SHELVES = 32
# Each pair keeps one for each core, and two for the fits that a verb nests.
SHELF_LENGTH = (os.cpu_count() or 1) + 2
# A register that straddles two cache lines of this many bytes loads at half speed.
CACHE_LINE = 64

Shelf = collections.deque[Workspace]


def borrow(code: Compiled, rows: int) -> tuple[Workspace, Shelf]:
    """Return a workspace with arbitrary content, and the shelf to append it to afterwards."""
    capacity = SMALL_CAPACITY if rows <= SMALL_CAPACITY else MEDIUM_CAPACITY if rows <= MEDIUM_CAPACITY else CAPACITY
    shelf = _shelf(code, capacity)
    try:
        return shelf.pop(), shelf
    except IndexError:
        return _workspace(code, capacity), shelf


@functools.lru_cache(SHELVES)
def _shelf(code: Compiled, capacity: int) -> Shelf:
    return collections.deque(maxlen=SHELF_LENGTH)


def _workspace(code: Compiled, capacity: int) -> Workspace:
    scratch, width = _scratch(code, capacity), code.own.width
    grid = Grid(steps=_array(width), has_levels=_array(width, dtype=bool), commonest=_array(width), clump=_array(width))
    point_sets = {
        name: _point_set(code, capacity, grid, scratch) for name in ("source", "data", "rival", "local", "spare")
    }
    return Workspace(
        request=Request(),
        progress=Progress(),
        outcome=Outcome(),
        family=code.own,
        simpler=code.simpler,
        completion=code.completion,
        twinning=code.twinning,
        usual=code.usual,
        simpler_known=_array(state.MAX_KNOWN),
        needs_known=code.needs_known,
        center=_array(width),
        scale=_array(width),
        quality=_array(capacity),
        final_normal_equations=_array(state.normal_length(code.own.freedoms)),
        kept_model=_array(code.own.size),
        optima=_array(state.OPTIMA, code.own.size),
        distant_optimum=_array(code.own.size),
        mean_model=_array(code.own.size),
        twin=_array(code.own.size),
        **point_sets,
    )


def _largest(code: Compiled, name: str) -> int:
    families = code.own, code.simpler, code.completion, code.twinning, code.usual
    return max(getattr(family, name) for family in families)


def _scratch(code: Compiled, capacity: int) -> Scratch:
    sample_size, size, freedoms, roots = (_largest(code, name) for name in ("sample_size", "size", "freedoms", "roots"))
    batch = state.PYTHON_BATCH if code.own.in_python else BATCH
    hypotheses = min(roots * batch, state.MAX_ROOTS * BATCH)
    few, codimension = max(state.FEW_POINTS, state.FEW_SAMPLES * sample_size) + 1, code.own.codimension
    return Scratch(
        values=_array(capacity + PADDING),
        values32=_array(2, capacity + PADDING, dtype=np.float32),
        columns=_array(max(capacity, hypotheses) + 1, dtype=np.int64),
        sort_keys=_array(2, capacity, dtype=np.uint64),
        digit_starts=_array(256, dtype=np.int32),
        fingerprints=_array(4 * capacity + 1, dtype=np.uint32),
        cell_counts=_array(8 * capacity, dtype=np.uint16),
        picks=_array(sample_size + 1, batch, dtype=np.uint32),
        samples=_array(sample_size * code.own.width, batch + PADDING // 2),
        solutions=_array(max(roots * size, code.layout.length), batch + PADDING // 2),
        hypotheses=_array(hypotheses, size),
        hypothesis_scores=_array(hypotheses),
        hypothesis_errors=_array(hypotheses, state.BLOCK + PADDING, dtype=np.float32),
        sums=_array(hypotheses),
        factor=_array(freedoms, freedoms),
        model_and_step=_array(size + freedoms),
        trial_model=_array(size),
        step_slopes=_array(freedoms, size),
        nudged=_array(code.own.width, 2 * state.RESOLUTION_POINTS),
        column_values=_array(3, code.own.width),
        linearization=_array(codimension * (1 + freedoms), few + PADDING),
        whitened_rows=_array(codimension, freedoms),
        residual_covariance=_array(codimension, codimension),
        distances=_array(capacity + PADDING),
        signed_residuals=_array(code.own.width, capacity + PADDING),
        smooth_table=_array(state.QUARTIC_TERMS + code.own.width, state.SMOOTH_POINTS),
        smooth_field=_array(code.own.width, state.QUARTIC_TERMS),
        smooth_normal=_array(state.QUARTIC_TERMS + code.own.width, state.QUARTIC_TERMS),
        entered=_array(few, dtype=np.int64),
        entry_tails=_array(few),
        histogram=_array(state.BINS, dtype=np.int64),
        mismatch_histogram=_array(state.BINS, dtype=np.int64),
    )


def _point_set(code: Compiled, capacity: int, grid: Grid, scratch: Scratch) -> PointSet:
    width, columns = code.own.width, capacity + PADDING
    errors_and_priors = _array(2, columns)
    return PointSet(
        family=code.own,
        known=_array(state.MAX_KNOWN),
        grid=grid,
        scratch=scratch,
        coordinates=_array(width, columns),
        coordinates32=_array(width, columns, dtype=np.float32),
        origins=_array(columns, dtype=np.int64),
        errors_and_priors=errors_and_priors,
        errors=errors_and_priors[0],
        prior_weights=errors_and_priors[1],
        prior_weights32=_array(columns, dtype=np.float32),
        weights=_array(columns),
        ranking=_array(capacity, dtype=np.int32),
        plan=_array(0, 0, dtype=np.int16),
        mismatches=_array(width, state.MISMATCHES + PADDING),
        model=_array(state.MAX_SIZE),  # `select` measures models of any other family here
        base=_array(state.MAX_SIZE),
        loss=_array(4),
        normal_equations=_array(state.normal_length(_largest(code, "freedoms"))),
        noise=Noise(),
        shortlist=_array(state.SHORTLIST, _largest(code, "size")),
        shortlist_scores=_array(state.SHORTLIST),
    )


def _array(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)
