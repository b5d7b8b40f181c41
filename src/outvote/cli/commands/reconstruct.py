"""`outvote reconstruct`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import cluster, options, output
from outvote.cli.given import CAMERA_FORMS, parse_camera

FORMS = CAMERA_FORMS.replace(", equirectangular:W,H", "")
DETAILS = "low", "medium", "high", "full"


@click.command()
@options.source("source", metavar="FOLDER|VIDEO")
@click.option("--output", "-o", "out", type=options.PATH, metavar="OUT", required=True, help="A folder for results.")
@click.option("--sparse", is_flag=True, help="Stop at the cameras and the sparse cloud.")
@click.option("--detail", type=click.Choice(DETAILS), default="medium", help="How fine a mesh, and how slow.")
@click.option("--camera", help=f"A known camera for all images: {FORMS}.")
@click.option("--control", type=options.PATH, help="Ground control points, as in OpenDroneMap's gcp_list.txt.")
@click.option("--splat", is_flag=True, help="Also write OUT/splat, which trainers of Gaussian splats load.")
@cluster.options
@options.json
@click.option("--plot", type=options.PATH, help=options.PLOT_HELP)
def command(
    source: Path,
    out: Path,
    sparse: bool,
    detail: str,
    camera: str | None,
    control: Path | None,
    splat: bool,
    workers: int | None,
    scheduler: str | None,
    json: bool,
    plot: Path | None,
) -> None:
    """Find the cameras of photos or a video, and build a 3D model.

    OUT gets COLMAP's model, clouds as PLY, a textured mesh as glTF, OBJ and VRML, and index.html, which shows them.
    With GPS in the photos, or with --control, the model is in metres, with x east, y up and z south.
    Run it again to resume after an interruption, or after the images have changed.

    Example: outvote reconstruct photos/ -o model/
    """
    from outvote.export.colmap import check_camera
    from outvote.export.folder import PRIVATE, check_results_folder
    from outvote.io.files import check_output

    known = None if camera is None else parse_camera(camera)
    if known is not None:
        check_camera(known)
    check_results_folder(out, ["splat"] * splat + ["georeference.json"] * bool(control))
    if plot and (plot.parent != out or out.exists()):
        check_output(plot)
    with cluster.connect(scheduler, workers) as running:
        stages = out / PRIVATE / "stages"
        model = ov.reconstruction.reconstruct(
            source, camera=known, dense=not sparse, detail=detail, control=control, cache=stages, **running
        )
    for name, reason in model.left_out.items():
        output.note(f"Left out {name}: {reason}")
    written = ov.export.write_reconstruction(model, out, source if splat else None) if model else []
    if model and plot:
        with ov.plot.figure(plot, size=(9, 8)) as figure:
            ov.plot.reconstruction(model, ax=figure.add_subplot())
    if json:
        output.print_json({**_described(model), "files": written})
    else:
        print(model.reason)
        if model:
            output.print_fields({**model.summary(), "viewer": str(written[-1])})
        if model.georeference is not None and model.georeference.source == "control":
            _print_residuals(model.georeference)
    output.finish(model)


def _described(model: "ov.reconstruction.Reconstruction") -> dict[str, Any]:
    fields = "name", "size", "key_frame", "camera", "rotation", "translation"
    return {
        "status": model.status,
        "reason": model.reason,
        "left_out": model.left_out,
        "views": [{field: getattr(view, field) for field in fields} for view in model.views],
        "points": len(model.sparse),
        "detail": model.detail,
        "georeference": model.georeference,
        "others": [_described(other) for other in model.others],
    }


def _print_residuals(reference: "ov.reconstruction.Georeference") -> None:
    print("\nThe model less each control point, in metres:")
    lines = {}
    for name, (east, up, south) in reference.residuals.items():
        verdict = "  blunder, not used" if name in reference.blunders else ""
        lines[name] = f"east {east:+8.3f}  north {-south:+8.3f}  up {up:+8.3f}{verdict}"
    output.print_fields(lines)
