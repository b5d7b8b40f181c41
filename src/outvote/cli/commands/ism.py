"""`outvote ism train` and `outvote ism detect`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import detecting, output
from outvote.io.files import check_output

command = typer.Typer(no_args_is_help=True)


@command.callback()
def _about() -> None:
    """Learn what a kind of object looks like, and find it (an implicit shape model).

    Example: outvote ism train cars/ streets/ -o cars.npz && outvote ism detect cars.npz street.jpg
    """


@command.command()
def train(
    positives: Annotated[Path, typer.Argument(help="A folder of images cropped to the object.")],
    negatives: Annotated[Path, typer.Argument(help="A folder of images without it.")],
    model: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    masks: Annotated[Path | None, typer.Option(help="A folder of masks, named like the positives.")] = None,
    mirror: Annotated[bool, typer.Option(help="Whether the object's mirror image counts too.")] = True,
    seed: int = 0,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Learn a model from examples.

    Example: outvote ism train cars/ streets/ -o cars.npz --plot votes.png
    """
    check_output(model)
    paths = ov.io.image_paths(positives)
    objects, backgrounds = _read(paths), _read(ov.io.image_paths(negatives))
    figures = _read(_named_like(paths, masks)) if masks else None
    output.note(f"Training on {len(objects):,} positives and {len(backgrounds):,} negatives.")
    trained = ov.hough.ImplicitShapeModel.train(objects, backgrounds, masks=figures, mirror=mirror, seed=seed)
    trained.save(model)
    if plot:
        with ov.plot.figure(plot) as figure:
            ov.plot.codebook(trained, ax=figure.add_subplot())
    summary = {"model": model, "width": trained.size[0], "height": trained.size[1], "words": len(trained.words)}
    (output.print_json if json else output.print_fields)(summary)


@command.command()
def detect(
    model: Annotated[Path, typer.Argument(help="A file that `ism train` wrote.")],
    image: detecting.ImageArgument,
    scales: Annotated[detecting.Pair, typer.Option(metavar="MIN MAX", help="Multiples of the trained size.")] = (
        0.7,
        2.5,
    ),
    min_score: Annotated[float, typer.Option(help="The least log odds.")] = 0.0,
    mask: Annotated[Path | None, typer.Option(help="Write the figure-ground map to this image.")] = None,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the objects in an image, as boxes.

    Example: outvote ism detect cars.npz street.jpg --plot cars.png
    """
    trained, pixels = ov.hough.ImplicitShapeModel.load(model), detecting.read(image)
    if mask:
        figure = trained.figure_ground(pixels, scales=scales, min_score=min_score)
        ov.io.write_image(mask, (255 * figure).round().astype("uint8"))
    detecting.report(trained.detect(pixels, scales=scales, min_score=min_score), "object", vars, pixels, json, plot)


def _read(paths: list[Path]) -> list[Any]:
    return [ov.io.read_image(path) for path in paths]


def _named_like(paths: list[Path], folder: Path) -> list[Path]:
    by_stem = {path.stem: path for path in ov.io.image_paths(folder)}
    if missing := [path.name for path in paths if path.stem not in by_stem]:
        raise ValueError(f"{folder} has no mask for {missing[0]}.")
    return [by_stem[path.stem] for path in paths]


def warm_up() -> None:
    image = ov.synthetic.drawing([], (24, 24))
    ov.hough.ImplicitShapeModel.train([image], [image]).detect(image)
