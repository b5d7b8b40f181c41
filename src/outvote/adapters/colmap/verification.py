"""All pairs of a database, verified in one transaction."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from outvote.adapters.colmap.pairs import verify_pair
from outvote.fitting.parallel import map_in_order
from outvote.io.colmap_database import Configuration, Geometry, Pair, transaction
from outvote.io.files import PathLike
from outvote.io.terminal import progress


@dataclass(frozen=True)
class Verification:
    """This counts the pairs of images that got each verdict. Those that had one already are `skipped`."""

    calibrated: int
    uncalibrated: int
    planar: int
    rejected: int
    skipped: int
    matches: int
    inliers: int

    def __bool__(self) -> bool:
        return bool(self.inliers or self.skipped)


def verify(
    database: PathLike,
    *,
    redo: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    seed: int = 0,
) -> Verification:
    """Write the geometry and inliers of each matched pair into the database: of all pairs, or on failure of none.

    Pairs that are verified already keep their geometry, unless `redo`. The other options are those of `fit_batch`.
    """
    counts, matches, inliers = dict.fromkeys(Configuration, 0), 0, 0
    with transaction(database) as store:
        matched, done = store.matched(), set() if redo else store.verified()
        ids = [id for id in matched if id not in done]
        results = map_in_order(partial(_verify_pair, seed=seed), map(store.read, ids), workers, executor)
        for geometry, count in progress(results, "Verifying", len(ids)):
            store.write(geometry)
            counts[geometry.configuration] += 1
            matches += count
            inliers += len(geometry.inliers) * (geometry.configuration != Configuration.WATERMARK)
    return Verification(
        calibrated=counts[Configuration.CALIBRATED],
        uncalibrated=counts[Configuration.UNCALIBRATED],
        planar=counts[Configuration.PLANAR_OR_PANORAMIC],
        rejected=counts[Configuration.DEGENERATE] + counts[Configuration.WATERMARK],
        skipped=len(matched) - len(ids),
        matches=matches,
        inliers=inliers,
    )


def _verify_pair(pair: Pair, seed: int) -> tuple[Geometry, int]:
    return verify_pair(pair, seed), len(pair.matches)
