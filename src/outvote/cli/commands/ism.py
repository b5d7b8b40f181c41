"""`outvote ism train` and `outvote ism detect`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import detecting, options, output


@click.group()
def command() -> None:
    """Learn what a kind of object looks like, and find it (an implicit shape model).

    Example: outvote ism train cars/ streets/ -o cars.npz && outvote ism detect cars.npz street.jpg
    """


@command.command()
@options.source("positives")
@options.source("negatives")
@options.target("--output", "-o", "model", required=True, help="The .npz file to write.")
@click.option("--masks", type=options.PATH, help="A folder of masks, named like the positives.")
@click.option("--mirror/--no-mirror", default=True, help="Whether the object's mirror image counts too.")
@options.bundle(options.seed, options.json, options.plot)
def train(
    positives: Path, negatives: Path, model: Path, masks: Path | None, json: bool, plot: Path | None, **settings: Any
) -> None:
    """Learn a model from examples.

    POSITIVES is a folder of images cropped to the object, and NEGATIVES one of images without it.

    Example: outvote ism train cars/ streets/ -o cars.npz --plot votes.png
    """
    paths = ov.io.image_paths(positives)
    objects, backgrounds = _read(paths), _read(ov.io.image_paths(negatives))
    figures = _read(_named_like(paths, masks)) if masks else None
    output.note(f"Training on {len(objects):,} positives and {len(backgrounds):,} negatives.")
    trained = ov.hough.ImplicitShapeModel.train(objects, backgrounds, masks=figures, **settings)
    trained.save(model)
    if plot:
        with ov.plot.figure(plot) as figure:
            ov.plot.codebook(trained, ax=figure.add_subplot())
    summary = {"model": model, "width": trained.size[0], "height": trained.size[1], "words": len(trained.words)}
    (output.print_json if json else output.print_fields)(summary)


@command.command()
@options.source("model")
@detecting.image
@options.span("--scales", default=(0.7, 2.5), help="Multiples of the trained size.")
@click.option("--min-score", default=0.0, help="The least log odds.")
@options.target("--mask", help="Write the figure-ground map to this image.")
@detecting.results
def detect(
    model: Path, image: Path, mask: Path | None, rows: Path | None, json: bool, plot: Path | None, **settings: Any
) -> None:
    """Find the objects in an image, as boxes.

    MODEL is a file that `ism train` wrote.

    Example: outvote ism detect cars.npz street.jpg --plot cars.png
    """
    trained, pixels = ov.hough.ImplicitShapeModel.load(model), detecting.read(image)
    if mask:
        figure = trained.figure_ground(pixels, **settings)
        ov.io.write_image(mask, (255 * figure).round().astype("uint8"))
    found = trained.detect(pixels, **settings)
    table = detecting.table_of(found, detecting.parameters("x", "y", "width", "height"))
    detecting.report(found, "object", table, pixels, rows, json, plot)


def _read(paths: list[Path]) -> list[Any]:
    return [ov.io.read_image(path, full_depth=True) for path in paths]


def _named_like(paths: list[Path], folder: Path) -> list[Path]:
    by_stem = {path.stem: path for path in ov.io.image_paths(folder)}
    if missing := [path.name for path in paths if path.stem not in by_stem]:
        raise ValueError(f"{folder} has no mask for {missing[0]}.")
    return [by_stem[path.stem] for path in paths]
