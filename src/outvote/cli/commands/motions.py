"""`outvote motions`"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output
from outvote.cli.commands.segment import report


@click.command()
@options.source("sources", nargs=-1, required=True, metavar="VIDEO|FOLDER|IMAGES...")
@click.option("--start", type=click.IntRange(min=0), default=0, help="Frames to skip at the beginning.")
@click.option("--max-frames", type=click.IntRange(min=2), default=300, help="The most frames to use.")
@click.option("--max-features", type=click.IntRange(min=1), default=1000, help="The most tracks in one frame.")
@options.seed
@options.json
@options.target("--output", "-o", "rows", help="Write the table track, frame, x, y, label.")
@options.target("--plot", help="Draw a picture (.png, .svg, .pdf) or a clip (.gif, .mp4, .avi).")
def command(
    sources: Sequence[Path],
    start: int,
    max_frames: int,
    max_features: int,
    seed: int,
    json: bool,
    rows: Path | None,
    plot: Path | None,
) -> None:
    """Track features, and group them by rigid motion.

    Two images may be far apart, and are matched by SIFT.

    Example: outvote motions street.mp4 -o tracks.csv --plot motions.mp4
    """
    import numpy as np

    from outvote.features.sources import Source

    output.check_rows(rows, json)

    def frames() -> Iterator[Any]:
        return (shot.read() for shot in islice(Source(sources), start, None))

    stream = frames()
    if len(sources) == 2 and not start:
        tracks = np.stack(ov.features.match(*map(ov.features.sift, stream)).points, axis=1)
    else:
        tracks = ov.features.track(output.progress(islice(stream, max_frames), "Tracking"), max_features)
    if tracks.shape[1] < 2:
        raise ValueError(f"It takes two frames to see motion, and {sources[0]} gives {tracks.shape[1]}.")
    if next(stream, None) is not None:
        output.note(f"Using the first {max_frames:,} frames; see --max-frames and --start.")
    result = ov.segment_tracks(tracks, seed=seed)
    if plot:
        _draw(plot, result, tracks, frames())
    if rows:
        track, frame = np.nonzero(np.isfinite(tracks[..., 0]))
        x, y = tracks[track, frame].T
        table = ov.io.Table({"track": track, "frame": frame + start, "x": x, "y": y})
        ov.io.write_table(rows, table, label=result.labels[track])
    report(result, json, rows)


def _draw(path: Path, result: "ov.Segmentation", tracks: Any, frames: Iterator[Any]) -> None:
    import numpy as np

    from outvote.export.clips import CLIP_ENDINGS, TRAIL

    if path.suffix.lower() in CLIP_ENDINGS:
        ov.export.write_clip(path, output.progress(frames, "Painting", tracks.shape[1]), tracks, result.labels)
        return
    middle = (tracks.shape[1] - 1) // 2
    image, ahead = next(islice(frames, middle, None)), tracks[:, middle : middle + TRAIL + 1]
    with ov.plot.figure(path, size=(12, min(11.8 * image.shape[0] / image.shape[1], 12) + 0.4)) as figure:
        ov.plot.motions(result, np.where(np.isnan(ahead[:, :1]), np.nan, ahead), image=image, ax=figure.add_subplot())
