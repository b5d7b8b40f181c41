"""`outvote verify`"""

from pathlib import Path
from typing import Annotated

import typer

from outvote.cli import cluster, fitting, output


def command(
    database: Annotated[Path, typer.Argument(metavar="DATABASE", help="A COLMAP database with keypoints and matches.")],
    redo: Annotated[bool, typer.Option("--redo", help="Also replace the geometries that are there already.")] = False,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    workers: cluster.WorkersOption = None,
    scheduler: cluster.SchedulerOption = None,
) -> None:
    """Verify the matches in a COLMAP database, so that its mapper can run.

    Example: outvote verify database.db
    """
    from outvote.adapters.colmap import verify

    with cluster.connect(scheduler) as executor:
        result = verify(database, redo=redo, workers=cluster.size(executor, workers), executor=executor, seed=seed)
    if json:
        output.print_json(result)
    elif result.matches:
        kinds = {name: getattr(result, name) for name in ("calibrated", "uncalibrated", "planar", "rejected")}
        print(f"Verified {sum(kinds.values()):,} pairs: {result.inliers:,} of {result.matches:,} matches are inliers.")
        output.print_fields({name: f"{count:,}" for name, count in kinds.items()})
    elif not result.skipped:
        print(f"{database} holds no matches. Run a matcher first.")
    if result.skipped:
        output.note(f"{result.skipped:,} pairs were verified already, and are left as they are. --redo replaces them.")
    output.finish(result)
