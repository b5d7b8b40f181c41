"""Incremental mapping: place views in rounds, and adjust as the model grows."""

from collections.abc import Iterator

import numpy as np

from outvote.reconstruction.mapping.refinement import adjust_globally, adjust_locally
from outvote.reconstruction.mapping.registration import FEWEST_POINTS, enter, register
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.mapping.weak_views import register_by_links
from outvote.viewgraph.graph import Link, Links, Pair

# The whole model is adjusted whenever it has grown by this factor, which keeps the total work linear.
GROWTH = 1.3
# One round places at most this share of the views that the model has, so a young model grows view by view.
ROUND_SHARE = 0.15
# A round takes the views that see at least this share of the points that the best one sees.
NEARLY_BEST = 0.6


def grow(scene: Scene, allowed: np.ndarray, links: Links | None = None) -> Iterator[int]:
    """Yield each view of the mask `allowed` once it is placed. Those that see most points go first.

    With `links`, views that see too few points are placed by those, once no others are left.
    """
    yield from _grow_by_points(scene, allowed)
    waiting: dict[int, dict[Pair, Link]] = {}
    for pair, link in (links or {}).items():
        for view in pair:
            waiting.setdefault(view, {})[pair] = link
    tried_with: dict[int, int] = {}  # the matches that a view had with placed ones when it failed
    while True:
        left = (view for view in waiting if allowed[view] and not scene.placed[view])
        offers = {
            view: sum(link.strength for pair, link in waiting[view].items() if scene.placed[list(pair)].any())
            for view in left
        }
        if not (offers := {view: count for view, count in offers.items() if count > tried_with.get(view, 0)}):
            return
        view = max(offers, key=offers.__getitem__)
        tried_with[view] = offers[view]
        if registration := register_by_links(scene, view, waiting[view]):
            enter(scene, view, registration)
            scene.triangulate(scene.table.tracks_in([view]))
            adjust_locally(scene, [view])
            yield view
            yield from _grow_by_points(scene, allowed)


def _grow_by_points(scene: Scene, allowed: np.ndarray) -> Iterator[int]:
    failed_with, adjusted_at = np.zeros(len(scene.placed)), scene.placed.sum()
    while True:
        ready = allowed & ~scene.placed & (scene.visible >= FEWEST_POINTS) & (scene.visible > failed_with)
        if not ready.any():
            if adjusted_at == scene.placed.sum() or not failed_with[~scene.placed].any():
                return
            adjust_globally(scene)  # a better model gives those that failed another chance
            failed_with[:], adjusted_at = 0, scene.placed.sum()
            continue
        visible = scene.visible * ready
        views = np.argsort(-visible, kind="stable")[: max(int(ROUND_SHARE * scene.placed.sum()), 1)]
        views = views[visible[views] >= NEARLY_BEST * visible.max()]
        failed_with[views] = visible[views]
        if not (new := _place(scene, views.tolist())):
            continue
        if scene.placed.sum() >= GROWTH * adjusted_at:
            adjust_globally(scene)
            adjusted_at = scene.placed.sum()
        else:
            adjust_locally(scene, new)
        yield from new


def _place(scene: Scene, views: list[int]) -> list[int]:
    found = {view: registration for view in views if (registration := register(scene, view))}
    for view, registration in found.items():
        enter(scene, view, registration)
    if new := list(found):
        scene.triangulate(scene.table.tracks_in(new))
    return new
