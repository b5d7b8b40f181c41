"""`outvote demo`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import options, output
from outvote.cli.commands.match import print_pair

# The walk is long and sharp enough for a good model, and takes seconds.
VIEWS = 12
SIZE = 720, 540  # pixels
STEP = 5.5  # degrees between photos


@click.command()
@click.option("--output", "-o", "folder", type=options.PATH, default="outvote-demo", help="The folder for the results.")
def command(folder: Path) -> None:
    """Render photos of a town square, and find its geometry from their pixels alone.

    Example: outvote demo
    """
    import numpy as np

    from outvote.export.folder import check_results_folder
    from outvote.plot.showcase import showcase

    check_results_folder(folder / "model")
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    views = ov.synthetic.render_views(VIEWS, size=SIZE, step=STEP)
    paths = [folder / "photos" / f"square-{index:02}.jpg" for index in range(VIEWS)]
    print(f"1. Rendering {VIEWS} photos of a town square.", flush=True)
    for path, view in zip(paths, output.progress(views, "Rendering"), strict=True):
        ov.io.write_image(path, view.image)

    print("\n2. Matching two of them, with no threshold given.", flush=True)
    first, second = ov.io.read_image(paths[0]), ov.io.read_image(paths[2])
    pair = ov.features.match_images(first, second, features="corners")
    print_pair(pair)
    output.finish(pair)
    ov.plot.image_pair(folder / "matches.png", first, second, pair)

    print("\n3. Matching one of them with noise, where there is nothing to find.", flush=True)
    noise = np.kron(np.random.default_rng(0).random((SIZE[1] // 4, SIZE[0] // 4)), np.ones((4, 4)))
    print(ov.features.match_images(first, noise, features="corners").fit.reason)

    print("\n4. Building a 3D model from all of them, with no calibration given.", flush=True)
    model = ov.reconstruction.reconstruct(paths)
    print(model.reason)
    output.finish(model)
    truth = {path.name: view for path, view in zip(paths, views, strict=True)}
    output.print_fields(model.summary() | _against_truth(model, truth))
    viewer = ov.export.write_reconstruction(model, folder / "model")[-1]
    showcase(folder / "demo.jpg", first, second, pair, model)
    print(f"\nLook at {folder / 'demo.jpg'}, and open {viewer} in a browser to turn the model.")


def _against_truth(model: Any, truth: dict[str, Any]) -> dict[str, str]:
    """Photos fix no scale or position, so the cameras are compared after the best similarity."""
    import numpy as np

    found, true = np.array([(view.center, truth[view.name].center) for view in model.views]).swapaxes(0, 1)
    similarity: Any = ov.fit(ov.Similarity, found, true, method="least_squares").model
    error = np.median(np.linalg.norm(similarity(found) - true, axis=1))
    walk = np.linalg.norm(np.diff(true, axis=0), axis=1).sum()
    return {
        "true focal length": f"{truth[model.views[0].name].K[0, 0]:.1f} px",
        "camera error": f"{1000 * error:.1f} mm (median), on a walk of {walk:.0f} m",
    }
