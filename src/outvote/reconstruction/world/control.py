"""A finished model, moved onto its ground control points."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outvote.geometry import triangulate
from outvote.reconstruction.result import Reconstruction, View
from outvote.reconstruction.world.alignment import Alignment, align, residuals_of
from outvote.reconstruction.world.control_file import Control, ControlPoint
from outvote.reconstruction.world.geodesy import Georeference, Position, to_local, utm_zone

# Three points fix a similarity.
FEWEST_POINTS = 3
# How far a click may be from a point's image, as a share of the diagonal. A mark on another target is much further.
MARK_TOLERANCE = 0.01
# Points whose errors are over this share of their spread do not belong to the model.
MOST_ERROR = 0.1
# Pairs of marks from which one point is triangulated, at most. They are all pairs of seven photos.
MOST_PAIRS = 21
# The cosine between the images' up and the points' below which x and y are swapped: flat ground then fits from below.
UPSIDE_DOWN = -0.5


def check_control(control: Control, names: Collection[str]) -> None:
    """Raise before any work if too few points are marked in two of the photos with these names."""
    count = sum(sum(photo in names for photo in point.marks) >= 2 for point in control.points.values())
    if count < FEWEST_POINTS:
        unknown = sorted({photo for point in control.points.values() for photo in point.marks}.difference(names))
        hint = f" The file names photos that are not among the images, such as {unknown[0]}." if unknown else ""
        raise ValueError(f"Three control points must each be marked in two of the photos, but {count} are.{hint}")


class Placement(NamedTuple):
    """The control points that a model shows, and its fit to them.

    Attributes:
        seeing: For each point, by its name, the photos whose marks agree on it.
        places: Where each point is in the model.
        world: Where it is around the `origin`, in metres.
        remarks: The marks and points that could not be used, as sentences after a space.
    """

    seeing: dict[str, list[str]]
    places: np.ndarray
    origin: Position
    world: np.ndarray
    alignment: Alignment
    remarks: str


def georeferenced(model: Reconstruction, control: Control) -> Reconstruction:
    """Return the model in the frame of the control points. `ValueError` says why if they do not fit it."""
    seeing, places, origin, world, (similarity, used, _), remarks = place_control(model.views, control)
    blunders = tuple(itertools.compress(seeing, ~used))
    residuals = residuals_of(list(seeing), similarity(places), world)
    reference = Georeference("control", origin, control.crs or utm_zone(origin), residuals, blunders)
    return replace(model.transformed(similarity), reason=model.reason + remarks, georeference=reference)


def place_control(placed: Sequence[View], control: Control) -> Placement:
    """Triangulate the points, and fit a similarity to them. `ValueError` says why if there is none."""
    views, remarks, seeing = {view.name: view for view in placed}, "", {}
    located: dict[str, np.ndarray] = {}
    for name, point in control.points.items():
        place, photos, remark = _locate(name, point, views)
        if place is not None:
            located[name], seeing[name] = place, photos
        remarks += remark
    if len(located) < FEWEST_POINTS:
        raise ValueError(f"Three control points must be found in the model, but {len(located)} are.{remarks}")
    origin, world = to_local(np.array([control.points[name].position for name in located]))
    places, spread = np.array(list(located.values())), _spread(world[:, ::2])
    # No point is known better than the pixel in which it was marked.
    pixel = np.median(
        [np.linalg.norm(places - view.center, axis=1).min() / view.camera.intrinsics[0] for view in placed]
    )
    similarity, used, deviation = alignment = align(places, world, max(pixel * spread / _spread(places), 1e-6), 1.0)
    if not deviation < MOST_ERROR * _spread(world[used][:, ::2]):
        raise ValueError(
            f"The control points do not fit the model: they spread over {spread:.3g} m, and miss by {deviation:.3g} m. "
            "Check their coordinate system, and that x is the easting or the longitude."
        )
    if similarity.rotation[1, 1] < UPSIDE_DOWN:
        raise ValueError("The control points turn the model upside down. Check that x is the easting or the longitude.")
    return Placement(seeing, places, origin, world, alignment, remarks)


def _spread(places: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1))) + 1e-300


def _locate(name: str, point: ControlPoint, views: dict[str, View]) -> tuple[np.ndarray | None, list[str], str]:
    """Triangulate the marks that agree, and list their photos. The remark, a sentence after a space, names others."""
    marks = [(views[photo], np.array([pixel])) for photo, pixel in point.marks.items() if photo in views]
    if len(marks) < 2:
        return None, [], f" Control point {name} is not used: it is marked in fewer than two placed photos."

    def intersect(chosen: Collection[tuple[View, np.ndarray]]) -> np.ndarray:
        seeing, pixels = zip(*chosen, strict=True)
        return triangulate([view.camera for view in seeing], seeing, pixels)[0]

    def misses(place: np.ndarray) -> np.ndarray:
        errors = [np.linalg.norm(view.project(place) - pixel) / math.hypot(*view.size) for view, pixel in marks]
        return np.fmin(np.divide(errors, MARK_TOLERANCE), 1)

    pairs = sorted(itertools.combinations(range(len(marks)), 2), key=lambda pair: pair[1] - pair[0])[:MOST_PAIRS]
    agreeing = min((misses(intersect([marks[a], marks[b]])) for a, b in pairs), key=np.sum) < 1
    if agreeing.sum() < 2 or np.isnan(place := intersect(list(itertools.compress(marks, agreeing)))).any():
        return None, [], f" Control point {name} is not used: its marks do not show one place."
    wrong = ", ".join(view.name for view, _ in itertools.compress(marks, ~agreeing))
    photos = [view.name for view, _ in itertools.compress(marks, agreeing)]
    return place, photos, wrong and f" Control point {name} is marked at another place in {wrong}, which is not used."
