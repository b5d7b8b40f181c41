"""What users are told of a model, and of the photos that are not in it. A remark is a sentence after a space."""

from collections.abc import Sequence

import numpy as np

from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.calibration import focal_doubt, focal_misfit
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.mapping.search import Candidate
from outvote.reconstruction.mapping.validation import DISPUTED_SHARE
from outvote.reconstruction.result import Reconstruction
from outvote.viewgraph.graph import Links, ViewGraph

# The share by which a focal length may be uncertain, or off a given one, before depths are off by as much.
MOST_FOCAL_DOUBT = 0.025
# EXIF is said to be overruled beyond this factor. Makers round, and some count the sensor's unused margin.
OVERRULED = 1.2
# A fisheye's k1 is about -1/3, so a lens below this is nearer to one than to a pinhole.
FISHEYE_K1 = -1 / 6
# Photos that one sentence names.
MOST_NAMED = 4

NO_OVERLAP = "No 3D model: no two of the images have matches beyond chance."
NO_PARALLAX = (
    "No 3D model: the images show too little parallax to measure depth. The camera hardly left its place, or the "
    "scene is too distant or flat. `outvote stitch` joins such images into a panorama."
)
UNSURE_FOCAL = (
    " The camera's motion leaves its focal length uncertain, so the model may be stretched in depth: give the "
    "camera, or add images from other directions."
)
WRONG_FOCAL = (
    " The images disagree with the given focal length, so the model may be distorted: check that it is in pixels of "
    "these images, or leave the camera out."
)
PERHAPS_WRONG_FOCAL = (
    " Or the images disagree with the given focal length: check that it is in pixels of these images, or leave the "
    "camera out."
)
LIKE_FISHEYE = (
    " The lens seems to be a fisheye, whose rim the estimated distortion does not fit: give the camera for an accurate "
    "model."
)
GUESSED_UP = " Up is a guess: the images all face one plane, which is taken for {}."
UNMATCHED = "It has no matches beyond chance with any image that it was compared to."
UNPLACED = "It matches placed images, but too few of the model's points agree on a pose for it."
MISPLACED = "The pose that the model's points give it contradicts its matches with other images."


def on_focal_length(scene: Scene) -> str:
    """Remark on a focal length that is uncertain, or that differs from the given one or from EXIF's."""
    if scene.priors.known is not None:
        return WRONG_FOCAL if focal_misfit(scene) > MOST_FOCAL_DOUBT else ""
    ratios = scene.focals / np.array([photo.focal for photo in scene.photos])
    overruled = np.count_nonzero(abs(np.log(ratios[scene.placed])) > np.log(OVERRULED))
    remark = f" In {overruled:,} of them, the images overrule EXIF's focal length." if overruled else ""
    return remark + (UNSURE_FOCAL if focal_doubt(scene) > MOST_FOCAL_DOUBT else "")


def on_distortion(scene: Scene) -> str:
    """Remark on a fisheye that sees beyond 45°, from where on its distortion is no series in a pinhole's radius."""
    lenses = scene.lens_of[scene.views]
    wide = scene.priors.diagonals[lenses] / 2 > np.pi / 4 * scene.lenses[lenses, 0]
    return LIKE_FISHEYE if np.any(wide & (scene.lenses[lenses, 4] < FISHEYE_K1)) else ""


def contradiction(candidate: Candidate) -> str:
    """Say where a model that failed its check is wrong."""
    disputed, photos = candidate.check.disputed, candidate.scene.photos
    worst = np.argsort(-disputed, kind="stable")[: min(np.count_nonzero(disputed >= DISPUTED_SHARE), MOST_NAMED)]
    remark = PERHAPS_WRONG_FOCAL if candidate.scene.priors.known else ""
    return (
        f"No 3D model: the best one contradicts the matches of {len(candidate.check.contradicting):,} pairs of images, "
        f"most of all in {', '.join(photos[view].name for view in worst)}. Parts of the scene may look alike or have "
        f"moved: leave out such images, or add some in between.{remark}"
    )


def other_groups(models: Sequence[Reconstruction], candidates: Sequence[Candidate]) -> str:
    """Remark on the groups that could not be joined to the first."""
    if len(candidates) < 2:
        return ""
    sizes = " and ".join(f"{len(model.views):,}" for model in models[1:])
    built = f" Separate groups of images have models of their own: {sizes} images." if sizes else ""
    count = len(candidates) - len(models)
    return built + (f" {count:,} separate {'group is' if count == 1 else 'groups are'} left out." if count else "")


def left_out(
    photos: Sequence[Photo], links: Links, models: Sequence[Reconstruction], candidates: Sequence[Candidate]
) -> dict[str, str]:
    """Say, for each photo that the first model lacks, why."""
    placed = {view.name for view in models[0].views}
    partners: list[list[str]] = [[] for _ in photos]
    for first, second in links:
        partners[first].append(photos[second].name)
        partners[second].append(photos[first].name)
    labels = ViewGraph(len(photos), links).groups()
    sizes, reasons = np.bincount(labels)[labels], {}
    for photo, others, size in zip(photos, partners, sizes, strict=True):
        apart = "It matches only images that are themselves left out." if size >= len(placed) else _apart(size)
        reasons[photo.name] = UNMATCHED if not others else apart if placed.isdisjoint(others) else UNPLACED
    for candidate in candidates:
        reasons |= {photos[view].name: _apart(candidate.scene.placed.sum()) for view in candidate.scene.views}
    reasons |= {photos[view].name: MISPLACED for view in candidates[0].removed}
    for number, model in enumerate(models[1:], 2):
        reasons |= {view.name: f"{_apart(len(model.views))[:-1]}, which is model {number}." for view in model.views}
    return {name: reason for name, reason in reasons.items() if name not in placed}


def _apart(size: int) -> str:
    return f"It belongs to a separate group of {size:,} images."
