"""`outvote depth`"""

import math
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output
from outvote.cli.given import CAMERA_FORMS, parse_camera

ENDINGS = ".npy", ".tif", ".tiff", ".pfm"
METHODS = "semi-global", "scanline"


@click.command()
@options.source("image1")
@options.source("image2")
@options.target("--output", "-o", "out", help="Write the map as floats to this .npy, .tif or .pfm.")
@click.option("--camera", help=f"The camera, for true depth: {CAMERA_FORMS}.")
@click.option("--camera2", help="The second image's camera, if it differs.")
@click.option("--rectified", is_flag=True, help="The images are the left and right of a rectified pair.")
@click.option("--max-disparity", type=int, help="For --rectified; found by default.")
@click.option("--method", type=click.Choice(METHODS), default=METHODS[0], help="How pixels are matched.")
@options.bundle(options.features, options.seed, options.json, options.plot)
def command(
    image1: Path,
    image2: Path,
    out: Path | None,
    camera: str | None,
    camera2: str | None,
    rectified: bool,
    max_disparity: int | None,
    json: bool,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Make a depth map from two photos, or say why there is none.

    The map is that of IMAGE1. It holds depth if --camera or the photos' EXIF give the focal length, disparity with
    --rectified, and otherwise the parallax.

    Example: outvote depth left.jpg right.jpg -o depth.npy --plot depth.png
    """
    if rectified and (camera or camera2) or max_disparity is not None and not rectified:
        raise ValueError("--max-disparity goes only with --rectified, and --camera only without it.")
    if out and out.suffix.lower() not in ENDINGS:
        raise ValueError(f"Cannot write {out}: a map must end in {', '.join(ENDINGS)}. --plot draws a picture.")
    cameras = [None if text is None else parse_camera(text) for text in (camera, camera2)]
    first, second = ov.io.read_image(image1, full_depth=True), ov.io.read_image(image2, full_depth=True)
    if rectified:
        values = ov.stereo.disparity(first, second, max_disparity=max_disparity, method=settings["method"])
        result = ov.stereo.DepthMap(values, "disparity")
    else:
        guesses = [exif_camera(image1, first), exif_camera(image2, second)]
        rough = not (camera or camera2) and all(guesses)
        result = ov.stereo.depth_from_photos(first, second, *(guesses if rough else cameras), rough=rough, **settings)
        if rough and result:
            verdict = "is used" if result.quantity == "depth" else "does not fit the photos, and is not used"
            output.note(f"The focal length from EXIF, {guesses[0].matrix[0, 0]:.0f} px, {verdict}.")
    if out and result:
        write_map(out, result.values)
    if plot:
        ov.plot.depth_overview(plot, first, result)
    if json:
        output.print_json(
            {"quantity": result.quantity, "known": result.known, "reason": result.reason, "fit": result.fit}
        )
    else:
        if result.fit:
            output.print_fit(result.fit)
        print(result.reason)
    output.finish(result)


def exif_camera(path: Path, image: Any) -> Any:
    """Return the pinhole camera that a photo's tags describe, or None."""
    from outvote.reconstruction.linking.exif import read_tags

    height, width = image.shape[:2]
    focal = read_tags(path).focal * math.hypot(width, height) if path.is_file() else math.nan
    return ov.Camera.pinhole(focal, ((width - 1) / 2, (height - 1) / 2)) if focal > 0 else None


def write_map(path: Path, values: Any) -> None:
    """As float32, which keeps NaN."""
    import numpy as np

    if path.suffix.lower() != ".npy":
        ov.io.write_image(path, values)
        return
    with ov.io.atomic_write(path) as stream:
        np.save(stream, values)
