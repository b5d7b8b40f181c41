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
INLIER = "#0072b2"
OUTLIER = "#b0b0b0"
MODEL = "#d55e00"


@contextmanager
def figure(path: PathLike, size: tuple[float, float] = (10, 6), dpi: float = 130) -> Iterator[Figure]:
    """Make a figure of `size` inches that is written to `path` when the block ends. It needs no display."""
    kind = Path(path).suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"Cannot write {path}: the name of a plot must end in .png, .jpg, .svg, .pdf or the like.")
    canvas = Figure(size, dpi, layout="constrained")
    yield canvas
    for text in canvas.findobj(Text):
        # A user's $ is no formula, but a tick's is.
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)
    with atomic_write(path) as stream:
        canvas.savefig(stream, format=kind)


def axes(ax: Any = None, **options: Any) -> Any:
    """Return `ax`, or else the axes of a new pyplot figure, made with `options`."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(**options)


def wide_figure(figure: Any = None) -> Any:
    """Return `figure`, or else a new pyplot figure with room for axes side by side."""
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=(11, 5.5), layout="constrained")


def viewable(image: Any) -> np.ndarray:
    """Reduce a deep colour image to eight bits, since Matplotlib would clip its values."""
    image = np.asarray(image)
    return (
        shown(image, gray=False, full_depth=False) if image.ndim == 3 and image.dtype not in (np.uint8, bool) else image
    )


def show_image(ax: Any, image: np.ndarray) -> None:
    """Draw a grey or colour image, in pixel coordinates and without ticks."""
    ax.imshow(viewable(image), cmap="gray")
    ax.set_axis_off()
