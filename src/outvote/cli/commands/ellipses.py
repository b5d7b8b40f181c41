"""`outvote ellipses`"""

import outvote as ov
from outvote.cli import detecting, output


def command(
    image: detecting.ImageArgument,
    radii: detecting.RadiiOption = None,
    stroke_width: detecting.StrokeOption = detecting.STROKE_WIDTH,
    edge_map: detecting.EdgeMapOption = False,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the ellipses of an image, with their semi-axes and the angle of the longer one.

    Example: outvote ellipses plates.jpg --plot plates.png
    """
    pixels = detecting.read(image, edge_map)
    found = ov.hough.ellipses(pixels, radii=radii, stroke_width=stroke_width)
    detecting.report(found, "ellipse", _columns, pixels, json, plot)


def _columns(ellipse: "ov.Ellipse") -> dict[str, float]:
    return dict(zip(("x", "y", "longer", "shorter", "angle"), ellipse.parameters, strict=True))


def warm_up() -> None:
    ov.hough.ellipses(ov.synthetic.drawing([], (32, 32)))
