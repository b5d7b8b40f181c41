"""The memory that kernels work in.

A workspace is one record: a table of points, the addresses of a family's formulas, and the state of a
search. Python passes a `handle`, an array of that one record, which costs a tenth of passing its parts.
Kernels call the record itself a `job`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import stage, subkernel

Handle = Any
Job = Any

CAPACITY = 8192  # points searched; of a larger input, a random subset. All take part in the last refinement.
PADDING = 16  # formulas read whole registers, so tables end in this many columns of NaN
MAX_WIDTH = 32  # numbers in a point
MAX_SIZE = 264  # numbers in a model
MAX_FREEDOMS = 64
MAX_SAMPLE_SIZE = 32
MAX_ROOTS = 16
MAX_KNOWN = 64

BATCH = 32  # samples solved at a time
PYTHON_BATCH = 128  # the same, for formulas that call back into Python, where each call is dear
BLOCK = 256  # points scored at a time, so that their errors stay in the processor's cache
SHORTLIST = 8  # hypotheses kept from a round of sampling
MISMATCHES = 256  # random pairs that show what chance does
RUNGS = 66  # see `ladder`

# Below a table's coordinates:
VOTE = MAX_WIDTH  # how much the point counts in a score
ERROR = MAX_WIDTH + 1  # the squared distance to the model evaluated last
WEIGHT = MAX_WIDTH + 2  # in the next step of refinement
QUALITY = MAX_WIDTH + 3  # as the caller gave it
ROWS = MAX_WIDTH + 4

FAMILY_FORMULAS = ["trial_errors", "errors", "distances", "normal_equations", "quick_normal_equations", "step"]
FORMULAS = ["solve", *FAMILY_FORMULAS, "trial_score", "weigh", "to_model"]
SIZES = [
    "width",
    "sample_size",
    "roots",
    "size",
    "freedoms",
    "codimension",
    "known_count",
    "paired_from",
    "place_count",
    "in_python",
    "residual_column",
]

FAMILY = np.dtype(
    [
        *((name, "i8") for name in FORMULAS + SIZES),
        ("places", "i8", (MAX_WIDTH // 2, 2)),  # the first column of each, and the one past its last
        ("units", "i8", MAX_WIDTH),
        ("sigmas_in_threshold", "f8"),
    ]
)

# The rows of `Compiled.records`. One whose `sample_size` is zero does not exist.
OWN, SIMPLER, COMPLETION, TWINNING = range(4)

# How far a search has come. All are floats, so that Python reads them through one view.
PROGRESS = np.dtype(
    [
        (name, "f8")
        for name in (
            *("band", "support", "chance", "sigma", "median", "best_core", "best_cutoff"),  # a `noise.Survey`
            *("final_core", "final_cutoff"),  # the reach of the last refinement
            *("threshold", "significant", "finished", "samples", "odds", "vote"),  # see `Search`
            *("core", "cutoff", "trust", "widest", "patience", "unranked"),  # how it scores and samples
            *("given_threshold", "least_chance"),
            "unit",  # of the frame, in which residuals are measured
            "lopsided",  # whether the frame may be far too large for the inliers
        )
    ]
)
PROGRESS_INDEX = {name: index for index, name in enumerate(PROGRESS.names or ())}

JOB = np.dtype(
    [
        # Tables have a row for each coordinate, and a column for each point or sample.
        ("source", "f8", (ROWS, CAPACITY + PADDING)),  # in the caller's order
        ("table", "f8", (ROWS, CAPACITY + PADDING)),  # shuffled, without repeats and unusable rows
        ("table32", "f4", (VOTE + 1, CAPACITY + PADDING)),
        ("mismatched", "f8", (ROWS, MISMATCHES + PADDING)),
        ("samples", "f8", (MAX_SAMPLE_SIZE * MAX_WIDTH, PYTHON_BATCH + 8)),
        ("solutions", "f8", (MAX_ROOTS * MAX_SIZE, PYTHON_BATCH + 8)),
        ("trial_errors", "f4", (MAX_ROOTS * BATCH, BLOCK + PADDING)),
        ("hypotheses", "f8", (MAX_ROOTS * BATCH, MAX_SIZE)),
        ("hypothesis_scores", "f8", MAX_ROOTS * BATCH),
        ("shortlist", "f8", (SHORTLIST, MAX_SIZE)),
        ("shortlist_scores", "f8", SHORTLIST),
        ("quality", "f8", CAPACITY),  # of the points in `source`
        ("ranking", "i4", CAPACITY),  # the columns of `table`, best first
        ("digit_starts", "i4", 256),
        ("order", "i8", CAPACITY + PADDING),
        ("plan", "i2", (CAPACITY, MAX_SAMPLE_SIZE)),  # samples that a named sampler chose
        ("picks", "u4", (MAX_SAMPLE_SIZE + 1, PYTHON_BATCH)),  # see `sampling.draw_samples`
        ("fingerprints", "u4", 4 * CAPACITY + 16),
        ("visits", "u1", 8 * CAPACITY),
        ("scratch", "f8", (2, CAPACITY)),
        ("scratch32", "f4", (2, CAPACITY + PADDING)),
        ("keys", "u8", (2, CAPACITY)),  # see `ranking`
        ("ladder", "i8", (2, RUNGS)),
        ("center", "f8", MAX_WIDTH),
        ("scale", "f8", MAX_WIDTH),
        ("known", "f8", MAX_KNOWN),
        ("simpler_known", "f8", MAX_KNOWN),
        ("reach", "f8", 3),  # see `scoring.set_reach`
        ("best", "f8", MAX_SIZE + MAX_FREEDOMS),  # a model, then room for a step from it
        ("trial", "f8", MAX_SIZE + MAX_FREEDOMS),
        ("base", "f8", MAX_SIZE),  # the simpler model that samples complete
        ("normal", "f8", MAX_FREEDOMS * (MAX_FREEDOMS + 3) // 2),  # see `formulas.normal_equations`
        ("final_normal", "f8", MAX_FREEDOMS * (MAX_FREEDOMS + 3) // 2),  # as the last refinement left them
        ("factor", "f8", (MAX_FREEDOMS, MAX_FREEDOMS)),
        ("sums", "f8", MAX_ROOTS * BATCH),
        ("family", FAMILY),
        ("progress", PROGRESS),
        ("count", "i8"),  # columns of `table`
        ("mismatch_count", "i8"),
        ("guided", "i8"),  # whether `ranking` holds an order
        ("planned", "i8"),  # rows of `plan` yet to be drawn
        ("best_score", "f8"),
        ("random_state", "u8"),
    ]
)
LINE = 64  # bytes; a register that straddles two cache lines loads at half speed
JOB = np.dtype([*JOB.descr, ("unused", "u1", -JOB.itemsize % LINE + LINE)])


class Workspace:
    """One `JOB` record, with views of the fields that Python reads and writes."""

    def __init__(self, handle: Handle) -> None:
        self.handle, self.job = handle, (job := handle[0])
        self.family = self.handle["family"].view(np.int64)
        self.source, self.table, self.ranking = job["source"], job["table"], job["ranking"]
        self.center, self.scale, self.known, self.reach = job["center"], job["scale"], job["known"], job["reach"]
        self.best, self.base, self.normal = job["best"], job["base"], job["normal"]
        self.progress: Any = self.handle["progress"].view(float).data  # a memoryview, which gives plain floats
        self.final_normal, self.simpler_known = job["final_normal"], job["simpler_known"]
        self.shortlist, self.shortlist_scores = job["shortlist"], job["shortlist_scores"]

    def adopt(self, record: np.ndarray, known: Sequence[float] = ()) -> None:
        """Work with the family that `record` describes, from now on."""
        self.family[:] = record.view(np.int64)
        if len(known):
            self.known[: len(known)] = known

    def normal_equations(self, freedoms: int) -> np.ndarray:
        """A copy of those that were summed last."""
        return self.normal[: freedoms * (freedoms + 3) // 2].copy()


@subkernel
def copy(target: Any, source: Any, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@subkernel
def pad(row: Any, count: int) -> None:
    """End a table's row after `count` columns."""
    for column in range(PADDING):
        row[np.uint64(count + column)] = np.nan


@subkernel
def gather_columns(job: Job, source: Any, count: int) -> None:
    """Make the job's points those columns of `source` that `job.order` lists."""
    for index in range(job.family.width + 1):
        row = index if index < job.family.width else VOTE
        for column in range(count):
            job.table[row, column] = source[row, np.uint64(job.order[column])]
        pad(job.table[row], count)
        for column in range(count + PADDING):
            job.table32[row, column] = job.table[row, column]
    job.count, job.mismatch_count, job.guided, job.planned, job.best_score = count, 0, 0, 0, 0.0


@subkernel
def take_points(part: Job, job: Job, low: float, high: float, limit: int) -> int:
    """Give `part` the job's family, model, and first `limit` points whose error is in [low, high)."""
    count = 0
    for column in range(job.count):
        part.order[np.uint64(count)] = column
        count += (job.table[ERROR, column] >= low) & (job.table[ERROR, column] < high)
        if count == limit:
            break
    part.family = job.family
    gather_columns(part, job.table, count)
    copy(part.known, job.known, job.family.known_count)
    copy(part.reach, job.reach, len(job.reach))
    copy(part.best, job.best, job.family.size)
    job.random_state = part.random_state = job.random_state * np.uint64(0xD1342543DE82EF95) + np.uint64(1)
    return count


@stage
def take(part: Handle, handle: Handle, low: float, high: float, limit: int) -> int:
    """`take_points`, for Python."""
    return take_points(part[0], handle[0], low, high, limit)
