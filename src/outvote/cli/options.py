"""Arguments and options that several commands take. A file is checked as it is named, before any work is done."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.io.files import check_output, protect

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)  # the readers word their own errors


def bundle(*parameters: Decorator) -> Decorator:
    """Join several arguments and options into one."""
    return lambda command: reduce(lambda inner, parameter: parameter(inner), reversed(parameters), command)


def source(name: str, **settings: Any) -> Decorator:
    """Make an argument that names what is read. It is handled first, so that no output can have its name."""

    def protected(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        for path in value if isinstance(value, tuple) else [value]:
            protect(path)
            if path.is_dir():
                ov.io.image_paths(path)  # which protects them
        return value

    return click.argument(name, type=PATH, is_eager=True, callback=protected, **settings)


def target(*spellings: str, **settings: Any) -> Decorator:
    """Make an option that names a file to write."""

    def checked(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path:
            check_output(path)
            if context.meta.setdefault(f"outvote.output {path.resolve()}", parameter) is not parameter:
                raise ValueError(f"Two outputs are both named {path}.")
        return path

    return click.option(*spellings, type=PATH, callback=checked, **settings)


def span(name: str, metavar: str = "MIN MAX", **settings: Any) -> Decorator:
    """Make an option of two numbers."""
    return click.option(name, type=(float, float), metavar=metavar, **settings)


PLOT_HELP = "Draw the result into this .png, .svg or .pdf."

json = click.option("--json", is_flag=True, help="Print JSON in place of the summary.")
plot = target("--plot", help=PLOT_HELP)
seed = click.option("--seed", default=0, help="The same data and seed give the same result.")
features = click.option(
    "--features",
    type=click.Choice(["sift", "corners"]),
    default="sift",
    help="sift survives turning and zooming; corners suit frames of a video.",
)
