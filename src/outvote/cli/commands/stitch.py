"""`outvote stitch`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import outvote as ov
from outvote.cli import output
from outvote.io.files import check_output, protect

TRANSPARENT_FORMATS = {".png", ".tif", ".tiff", ".webp"}


class Kind(StrEnum):
    auto = "auto"
    rotation = "rotation"
    flat = "flat"
    affine = "affine"


def command(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGES...", help="Photos in any order, a folder, or a video.")
    ],
    path: Annotated[Path, typer.Option("--output", "-o", help="The panorama: a .jpg, .png, .tif or .webp.")],
    kind: Annotated[Kind, typer.Option(help="A rotating camera, a flat scene, or an affine scan.")] = Kind.auto,
    scale: Annotated[float, typer.Option(help="Reduce the photos by this factor, up to 1.")] = 1.0,
    crop: Annotated[bool, typer.Option("--crop", help="Keep the largest rectangle that the photos fill.")] = False,
    json: output.JsonOption = False,
) -> None:
    """Join overlapping photos into a panorama, and name those that do not belong.

    Example: outvote stitch photos/*.jpg -o pano.jpg
    """
    import numpy as np

    files = [file for image in images for file in (ov.io.image_paths(image) if image.is_dir() else [image])]
    for file in files:
        protect(file)
    check_output(path)
    panorama = ov.panorama.stitch(files, kind=None if kind is Kind.auto else kind.value, scale=scale, crop=crop)
    size = None
    if panorama.image is not None and panorama.mask is not None:
        size, pixels = panorama.mask.shape[::-1], panorama.image
        if path.suffix.lower() in TRANSPARENT_FORMATS and not crop:
            pixels = np.dstack([pixels, panorama.mask * np.uint8(255)])
        ov.io.write_image(path, pixels)
    if json:
        fields = {name: getattr(panorama, name) for name in ("reason", "kind", "errors", "used", "left_out")}
        output.print_json(fields, output=path if size else None, size=size)
    else:
        print(panorama.reason)
        if len(panorama.errors) > 1:
            output.print_fields({f"error as {name}": f"{error:.2f}" for name, error in panorama.errors.items()})
        for name, why in panorama.left_out.items():
            print(f"Left out {name}. {why}")
        if size:
            print(f"Wrote {path}, {size[0]:,} × {size[1]:,} pixels.")
    output.finish(panorama)


def warm_up() -> None:
    """Two parts of one picture. Without OpenCV there is no stitching, and nothing to compile."""
    from importlib.util import find_spec

    if find_spec("cv2"):
        image = ov.synthetic.render_views(1)[0].image
        ov.panorama.stitch([image[:, :400], image[:, 240:]], crop=True)
