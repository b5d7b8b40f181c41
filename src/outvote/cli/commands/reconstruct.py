"""`outvote reconstruct`"""

from pathlib import Path

import click

import outvote as ov
from outvote.cli import cluster, options, output
from outvote.cli.given import CAMERA_FORMS, parse_camera

FORMS = CAMERA_FORMS.replace(", equirectangular:W,H", "")


@click.command()
@options.source("source", metavar="FOLDER|VIDEO")
@click.option("--output", "-o", "out", type=options.PATH, metavar="OUT", required=True, help="A folder for results.")
@click.option("--sparse", is_flag=True, help="Stop at the cameras and the sparse cloud.")
@click.option("--camera", help=f"A known camera for all images: {FORMS}.")
@cluster.options
@options.json
@click.option("--plot", type=options.PATH, help=options.PLOT_HELP)
def command(
    source: Path,
    out: Path,
    sparse: bool,
    camera: str | None,
    workers: int | None,
    scheduler: str | None,
    json: bool,
    plot: Path | None,
) -> None:
    """Find the cameras of photos or a video, and build a 3D model.

    OUT gets COLMAP's model, clouds as PLY, a textured mesh as glTF and VRML, and index.html, which shows them.
    Run it again to resume after an interruption, or after the images have changed.

    Example: outvote reconstruct photos/ -o model/
    """
    from outvote.export.colmap import check_camera
    from outvote.export.folder import PRIVATE, check_results_folder
    from outvote.io.files import check_output

    known = None if camera is None else parse_camera(camera)
    if known is not None:
        check_camera(known)
    check_results_folder(out)
    if plot and (plot.parent != out or out.exists()):
        check_output(plot)
    with cluster.connect(scheduler, workers) as running:
        stages = out / PRIVATE / "stages"
        model = ov.reconstruction.reconstruct(source, camera=known, dense=not sparse, cache=stages, **running)
    for name, reason in model.left_out.items():
        output.note(f"Left out {name}: {reason}")
    written = ov.export.write_reconstruction(model, out) if model else []
    if model and plot:
        with ov.plot.figure(plot, size=(9, 8)) as figure:
            ov.plot.reconstruction(model, ax=figure.add_subplot())
    if json:
        fields = "name", "size", "key_frame", "camera", "rotation", "translation"
        views = [{field: getattr(view, field) for field in fields} for view in model.views]
        verdict = {"status": model.status, "reason": model.reason, "left_out": model.left_out}
        output.print_json({**verdict, "views": views, "points": len(model.sparse), "files": written})
    else:
        print(model.reason)
        if model:
            output.print_fields({**model.summary(), "viewer": str(written[-1])})
    output.finish(model)


def warm_up() -> None:
    """A small scene takes every stage."""
    ov.reconstruction.reconstruct([view.image for view in ov.synthetic.render_views(3, size=(320, 240))])
