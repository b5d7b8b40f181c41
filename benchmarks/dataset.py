"""The folder of real data, which docs/benchmarks.md describes."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

MATCH_FIELDS = ("x1", "x2", "x", "X", "quality")


def read(folder, name):
    """The cases of a file, each with its `name` and its arrays as attributes."""
    fields = defaultdict(dict)
    with np.load(Path(folder, f"{name}.npz")) as arrays:
        for key, values in arrays.items():
            case, _, field = key.rpartition(":")
            fields[case][field] = values
    return [SimpleNamespace(name=case, **arrays) for case, arrays in fields.items()]


def given(name):
    """The cases of a file in the folder that run.py was given. There are none without the folder or the file."""
    if not (folder := os.environ.get("OUTVOTE_BENCHMARK_DATA")):
        return []
    try:
        return read(folder, name)
    except FileNotFoundError:
        print(f"Skipped: {name}.npz is missing.", file=sys.stderr)
        return []


def as_matches(case, ranked=True):
    """Matches in double precision: the best first, as PROSAC expects, or as stored and without their quality."""
    order = np.argsort(-case.quality) if ranked else slice(None)
    rows = {field: np.array(values[order], float) for field, values in vars(case).items() if field in MATCH_FIELDS}
    return SimpleNamespace(**vars(case) | rows | ({} if ranked else {"quality": None}))
