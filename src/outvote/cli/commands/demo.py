"""`outvote demo`"""

from pathlib import Path
from typing import Annotated

import typer

import outvote as ov
from outvote.cli import output
from outvote.cli.commands.match import print_pair


def command(
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder for the pictures.")] = Path("outvote-demo"),
) -> None:
    """Render photos of a town square, and find their geometry from the pixels alone.

    Example: outvote demo
    """
    folder.mkdir(parents=True, exist_ok=True)
    images = [view.image for view in ov.synthetic.render_views(2, size=(800, 600), step=8)]
    pair = ov.features.match_images(*images, features="corners")
    print_pair(pair)
    ov.plot.image_pair(folder / "matches.png", images[0], images[1], pair)
    print(f"Wrote {folder / 'matches.png'}")
    output.finish(pair)
