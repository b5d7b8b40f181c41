"""`outvote reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

import outvote as ov
from outvote.cli import cluster, output
from outvote.cli.given import CAMERA_FORMS, parse_camera

FORMS = CAMERA_FORMS.replace(", equirectangular:W,H", "")


def command(
    source: Annotated[Path, typer.Argument(metavar="FOLDER|VIDEO", help="Photos of one scene, or a video of it.")],
    out: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The folder for the results.")],
    sparse: Annotated[bool, typer.Option("--sparse", help="Stop at the cameras and the sparse cloud.")] = False,
    camera: Annotated[str | None, typer.Option(help=f"A known camera for all images: {FORMS}.")] = None,
    workers: cluster.WorkersOption = None,
    scheduler: cluster.SchedulerOption = None,
    json: output.JsonOption = False,
    plot: output.PlotOption = None,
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
    if plot and plot.parent != out:
        check_output(plot)
    with cluster.connect(scheduler) as executor:
        model = ov.reconstruction.reconstruct(
            source,
            camera=known,
            dense=not sparse,
            cache=out / PRIVATE / "stages",
            workers=cluster.size(executor, workers),
            executor=executor,
        )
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
