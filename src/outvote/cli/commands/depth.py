"""`outvote depth`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.cli.commands.match import Detector
from outvote.cli.given import CAMERA_FORMS, parse_camera
from outvote.io.files import check_output

ENDINGS = ".npy", ".tif", ".tiff", ".pfm"


class Method(StrEnum):
    semi_global = "semi-global"
    scanline = "scanline"


def command(
    first: Annotated[Path, typer.Argument(metavar="IMAGE1", help="The photo whose depth is wanted.")],
    second: Annotated[Path, typer.Argument(metavar="IMAGE2", help="The same scene from another place.")],
    out: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the map as floats to this .npy, .tif or .pfm.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help=f"The camera, for true depth: {CAMERA_FORMS}")] = None,
    camera2: Annotated[str | None, typer.Option(help="The second image's camera, if it differs.")] = None,
    rectified: Annotated[
        bool, typer.Option("--rectified", help="The images are the left and right of a rectified pair.")
    ] = False,
    max_disparity: Annotated[int | None, typer.Option(help="For --rectified; found by default.")] = None,
    method: Annotated[Method, typer.Option(help="How pixels are matched.")] = Method.semi_global,
    features: Annotated[Detector, typer.Option(help="How the photos' geometry is found.")] = Detector.sift,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Make a depth map from two photos, or say why there is none.

    With --camera the map holds depth, with --rectified disparity, and with neither the parallax.

    Example: outvote depth left.jpg right.jpg -o depth.npy --plot depth.png
    """
    if rectified and (camera or camera2) or max_disparity is not None and not rectified:
        raise ValueError("--max-disparity goes only with --rectified, and --camera only without it.")
    if out and out.suffix.lower() not in ENDINGS:
        raise ValueError(f"Cannot write {out}: a map must end in {', '.join(ENDINGS)}. --plot draws a picture.")
    cameras = [None if text is None else parse_camera(text) for text in (camera, camera2)]
    image1, image2 = ov.io.read_image(first), ov.io.read_image(second)
    for path in filter(None, (out, plot)):
        check_output(path)
    if rectified:
        values = ov.stereo.disparity(image1, image2, max_disparity=max_disparity, method=method.value)
        result = ov.stereo.DepthMap(values, "disparity")
    else:
        options: dict[str, Any] = {"method": method.value, "features": features.value, "seed": seed}
        result = ov.stereo.depth_from_photos(image1, image2, *cameras, **options)
    if out and result:
        write_map(out, result.values)
    if plot:
        ov.plot.depth_overview(plot, image1, result)
    if json:
        output.print_json(
            {"quantity": result.quantity, "known": result.known, "reason": result.reason, "fit": result.fit}
        )
    else:
        if result.fit:
            output.print_fit(result.fit)
        print(result.reason)
    output.finish(result)


def write_map(path: Path, values: Any) -> None:
    """As float32, which keeps NaN."""
    import numpy as np
    from PIL import Image

    ending = path.suffix.lower()
    with ov.io.atomic_write(path) as stream:
        if ending == ".npy":
            np.save(stream, values)
        else:
            Image.fromarray(values).save(stream, "PPM" if ending == ".pfm" else "TIFF")


def warm_up() -> None:
    first, second = ov.synthetic.render_views(size=(320, 240))
    for method in Method:
        ov.stereo.depth_from_photos(first.image, second.image, first.K, method=method.value, features="corners")
