"""The dense stage: a depth map for each chosen view, from stereo with two partners."""

import dataclasses
import math

import numpy as np
from PIL import Image

from outvote import stereo
from outvote.features.sources import Source
from outvote.fitting.parallel import map_in_order
from outvote.io import progress
from outvote.reconstruction.dense.fusion import DepthMap, fuse
from outvote.reconstruction.linking.photos import name_of
from outvote.reconstruction.result import Reconstruction, View
from outvote.reconstruction.store import Arrays, Store, digest

MAP_PIXELS, ALL_PIXELS = 800_000, 20_000_000  # the most in one depth map, and in all; they bound time and memory
ENOUGH_VIEWS, LEAST_NEW = 4, 0.1  # a view is skipped unless this share of its points has fewer depth maps
BEST_ANGLE = math.radians(10)  # narrower pairs measure poorly, and wider ones match poorly
FEWEST_SHARED = 20  # points
NEIGHBOURS = 6  # the depth maps that one is checked against


def densify(model: Reconstruction, source: Source, store: Store, key: str, workers: int | None) -> Reconstruction:
    """The model with its dense cloud and mesh. `key` names the sparse model in the store."""
    views = [view for view in model.views if view.key_frame]
    partners = {view: found for view in _covering(model, views) if (found := _partners(model, view, views))}
    pixels = min(MAP_PIXELS, ALL_PIXELS / max(len(partners), 1))
    needed = {view.name: view for view in set(partners).union(*partners.values())}
    shots = ((needed[name], shot) for shot in source if (name := name_of(shot)) in needed)
    shrunk = map_in_order(lambda each: _shrunk(each[0], each[1].read(), pixels), shots, workers)
    small = {view.name: (view, image) for view, image in shrunk}

    def measure(view: View) -> DepthMap:
        def compute() -> Arrays:
            depths = [_stereo(model, *small[view.name], *small[other.name]) for other in partners[view]]
            return {"depths": np.array(depths)}

        return DepthMap.of(*small[view.name], store.remember("depth", digest(key, view.name), compute)["depths"])

    maps = list(progress(map_in_order(measure, partners, workers, chunk_size=1), "Depth maps", len(partners)))
    shared = np.array([_shared_counts(model, view, list(partners)) for view in partners])
    neighbours = [[j for j in np.argsort(-row)[: NEIGHBOURS + 1] if j != i and row[j]] for i, row in enumerate(shared)]
    cloud, mesh = fuse(maps, neighbours, workers)
    return dataclasses.replace(model, dense=cloud, mesh=mesh)


def _covering(model: Reconstruction, views: list[View]) -> list[View]:
    chosen, covered = [], np.zeros(len(model.sparse), int)
    for view in views:
        if np.mean(covered[view.points] < ENOUGH_VIEWS) >= LEAST_NEW:
            chosen.append(view)
            covered[view.points] += 1
    return chosen


def _shared_counts(model: Reconstruction, view: View, others: list[View]) -> np.ndarray:
    seen = np.bincount(view.points, minlength=len(model.sparse))
    return np.array([seen[other.points].sum() for other in others])


def _partners(model: Reconstruction, view: View, views: list[View]) -> list[View]:
    """The two that see most of the view's points from a good angle; if possible from opposite sides."""
    scores = {}
    for other, count in zip(views, _shared_counts(model, view, views), strict=True):
        if count >= FEWEST_SHARED and other is not view:
            points = model.sparse.points[np.intersect1d(view.points, other.points, assume_unique=True)]
            ours, theirs = points - view.center, points - other.center
            angles = np.arctan2(np.linalg.norm(np.cross(ours, theirs), axis=1), np.sum(ours * theirs, axis=1))
            zooms = np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
            fitness = angles / BEST_ANGLE * np.exp(-angles / BEST_ANGLE) * np.minimum(zooms, 1 / zooms) ** 4
            scores[other] = fitness.sum()
    if not scores:
        return []
    first = max(scores, key=scores.__getitem__)
    del scores[first]
    for other in scores:
        scores[other] *= 1 if (other.center - view.center) @ (first.center - view.center) > 0 else 3
    return [first, *sorted(scores, key=scores.__getitem__)[-1:]]


def _shrunk(view: View, image: np.ndarray, pixels: float) -> tuple[View, np.ndarray]:
    factor = min(math.sqrt(pixels / math.prod(view.size)), 1)
    width, height = (max(round(side * factor), 1) for side in view.size)
    return view.resized((width, height)), np.asarray(Image.fromarray(image).resize((width, height)))


def _stereo(model: Reconstruction, view: View, image: np.ndarray, other: View, other_image: np.ndarray) -> np.ndarray:
    rotation = other.rotation @ view.rotation.T
    translation = other.translation - rotation @ view.translation
    points = model.sparse.points[np.intersect1d(view.points, other.points, assume_unique=True)]
    matches = view.project(points), other.project(points)
    return stereo.depth(image, other_image, view.camera, other.camera, rotation, translation, matches=matches)
