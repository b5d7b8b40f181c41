"""`outvote verify`"""

from pathlib import Path

import click

import outvote as ov
from outvote.cli import cluster, options, output


@click.command()
@options.source("database")
@click.option("--redo", is_flag=True, help="Also replace the geometries that are there already.")
@options.bundle(options.seed, options.json, cluster.options)
def command(database: Path, redo: bool, seed: int, json: bool, workers: int | None, scheduler: str | None) -> None:
    """Verify the matches in a COLMAP database, so that its mapper can run.

    Example: outvote verify database.db
    """
    with cluster.connect(scheduler, workers) as running:
        result = ov.adapters.colmap.verify(database, redo=redo, seed=seed, **running)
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
