"""Where pictures are drawn, and in which colours."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from outvote.io.files import PathLike, atomic_write
from outvote.io.images.levels import shown

# Okabe and Ito's colours, which colour-blind readers can tell apart.
INLIER, OUTLIER, MODEL = "#0072b2", "#b0b0b0", "#d55e00"


@contextmanager
def figure(path: PathLike, size: tuple[float, float] = (10, 6), dpi: float = 130) -> Iterator[Figure]:
    """A figure of `size` inches that is written to `path` when the block ends. It needs no display."""
    kind = Path(path).suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"Cannot write {path}: the name of a plot must end in .png, .jpg, .svg, .pdf or the like.")
    canvas = Figure(size, dpi, layout="constrained")
    yield canvas
    for text in canvas.findobj(Text):
        if (
            "$" in text.get_text() and "\\mathdefault" not in text.get_text()
        ):  # a user's $ is no formula, but a tick's is
            text.set_parse_math(False)
    with atomic_write(path) as stream:
        canvas.savefig(stream, format=kind)


def axes(ax: Any = None, **options: Any) -> Any:
    """`ax`, or else the axes of a new pyplot figure, made with `options`."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(**options)


def wide_figure(figure: Any = None) -> Any:
    """`figure`, or else a new pyplot figure with room for axes side by side."""
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=(11, 5.5), layout="constrained")


def show_image(ax: Any, image: np.ndarray) -> None:
    """Draw a grey or colour image, in pixel coordinates and without ticks."""
    image = np.asarray(image)
    deep = image.ndim == 3 and image.dtype not in (np.uint8, bool)  # Matplotlib would clip its values
    ax.imshow(shown(image, gray=False, full_depth=False) if deep else image, cmap="gray")
    ax.set_axis_off()
