"""`outvote stitch`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output

TRANSPARENT_FORMATS = {".png", ".tif", ".tiff", ".webp"}


@click.command()
@options.source("images", nargs=-1, required=True)
@options.target("--output", "-o", "path", required=True, help="The panorama: a .jpg, .png, .tif or .webp.")
@click.option(
    "--kind",
    type=click.Choice(["auto", "rotation", "flat", "affine", "translation"]),
    default="auto",
    help="A rotating camera, a flat scene, an affine scan, or tiles that only shift.",
)
@click.option("--scale", default=1.0, help="Reduce the photos by this factor, up to 1.")
@click.option("--crop", is_flag=True, help="Keep the largest rectangle that the photos fill.")
@options.json
def command(images: Sequence[Path], path: Path, kind: Any, scale: float, crop: bool, json: bool) -> None:
    """Join overlapping photos into a panorama, and name those that do not belong.

    IMAGES are photos in any order, a folder, or a video.

    Example: outvote stitch photos/*.jpg -o pano.jpg
    """
    import numpy as np

    from outvote.io.images.levels import shown
    from outvote.io.images.writing import holds, image_format

    image_format(path)
    files = [file for image in images for file in (ov.io.image_paths(image) if image.is_dir() else [image])]
    panorama = ov.panorama.stitch(files, kind=None if kind == "auto" else kind, scale=scale, crop=crop)
    size = None
    if panorama.image is not None and panorama.mask is not None:
        size, pixels = panorama.mask.shape[::-1], panorama.image
        if not holds(path, pixels.dtype):
            output.note(f"{path} holds 8 bits of the photos' {pixels.dtype}; a .tif keeps them all.")
            pixels = shown(pixels, gray=False, full_depth=False)
        if path.suffix.lower() in TRANSPARENT_FORMATS and not crop:
            opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
            pixels = np.dstack([pixels, panorama.mask * pixels.dtype.type(opaque)])
        ov.io.write_image(path, pixels, panorama.xmp)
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
