"""From links to the sparse model, or to the reason why there is none."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.linking.links import Linker
from outvote.reconstruction.linking.pairing import link_key_frames, neighbouring_key_frames
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.linking.track_table import TrackTable
from outvote.reconstruction.mapping import reasons
from outvote.reconstruction.mapping.frames import Seen, place_frames
from outvote.reconstruction.mapping.lenses import Lenses
from outvote.reconstruction.mapping.refinement import adjust_globally, refine_finally
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.mapping.search import Candidate, find_models
from outvote.reconstruction.result import Cloud, Reconstruction, View
from outvote.reconstruction.world.bending import unbend
from outvote.reconstruction.world.control_file import Control
from outvote.reconstruction.world.geodesy import Georeference
from outvote.reconstruction.world.gps import Survey
from outvote.reconstruction.world.upright import Plane, upright_frame
from outvote.viewgraph.graph import Links

# A further group gets a model of its own if it has this many key frames.
LARGE_GROUP = 10
# So does a smaller one with this share of the first group's.
LARGE_SHARE = 0.3


def build_model(
    photos: Sequence[Photo],
    is_key: Sequence[bool],
    link: Linker,
    camera: Camera | None,
    workers: int | None,
    control: Control | None = None,
) -> Reconstruction:
    """Key frames make the models, and the other frames are placed against them."""
    links = link_key_frames(photos, np.flatnonzero(is_key).tolist(), link, workers)
    if not links:
        return Reconstruction("no_model", reasons.NO_OVERLAP)
    table = TrackTable.of(photos, links)
    candidates = find_models(Scene(table.thinned(links), Lenses(photos, camera), workers), links)
    if not candidates:
        return Reconstruction("no_parallax", reasons.NO_PARALLAX)
    large = min(LARGE_GROUP, LARGE_SHARE * candidates[0].scene.placed.sum())
    built = [candidates[0], *(each for each in candidates[1:] if each.check and each.scene.placed.sum() >= large)]
    frame_links = link(neighbouring_key_frames(is_key))
    taken = {view for each in built for view in (*each.scene.views.tolist(), *each.removed)}
    models = []
    for candidate in built:
        foreign = taken.difference(candidate.scene.views.tolist())
        own = [{pair: link for pair, link in each.items() if foreign.isdisjoint(pair)} for each in (links, frame_links)]
        model, views = _complete(candidate, table, own[0], own[1], control)
        models.append(model)
        taken.update(views)
    left_out = reasons.left_out(photos, links | frame_links, models, candidates)
    reason = models[0].reason + reasons.other_groups(models, candidates)
    return replace(models[0], reason=reason, left_out=left_out, others=tuple(models[1:]))


def _complete(
    candidate: Candidate, table: TrackTable, links: Links, frame_links: Links, control: Control | None
) -> tuple[Reconstruction, list[int]]:
    """Bring in all tracks and the other frames. Return the model, and the numbers of its photos."""
    # Only a model that passed its check can call a link false. One that failed may contradict them all.
    if candidate.check and (false := set(candidate.check.contradicting)):
        links = {pair: link for pair, link in links.items() if pair not in false}
        table = TrackTable.of(table.photos, links)
    scene, reference, remark = _in_the_world(candidate.scene, table, control is not None)
    remark = reasons.on_focal_length(scene) + reasons.on_distortion(scene) + remark
    if control is not None and candidate.check:
        remark += unbend(scene, control)
    observations = np.column_stack([table.feature, table.track])
    of_keys = {view: observations[rows[scene.inlier[rows]]] for view, rows in enumerate(table.of_view)}
    of_keys = {view: rows for view, rows in of_keys.items() if len(rows)}
    placed = place_frames(scene, of_keys, links, frame_links)
    views, cloud = _views_and_cloud(scene, placed, of_keys)
    if not candidate.check:
        return Reconstruction("inconsistent", reasons.contradiction(candidate), views, sparse=cloud), list(placed)
    reason = f"Placed {len(views):,} images around {len(cloud):,} points.{remark}"
    return Reconstruction("ok", reason, views, sparse=cloud, georeference=reference), list(placed)


def _in_the_world(thinned: Scene, table: TrackTable, controlled: bool) -> tuple[Scene, Georeference | None, str]:
    """Adjust on all tracks, in the GPS's frame if that is good enough. Else the remark says why not."""
    _stand_upright(thinned)
    survey, prior = Survey.of(thinned), None
    if survey is not None and not survey.objection:
        thinned.transform(survey.alignment.similarity)
        adjust_globally(thinned, "whole", positions=(prior := survey.prior(len(thinned.placed))))
    refine_finally(scene := thinned.with_table(table), prior)
    plane = _stand_upright(scene)
    if (survey := Survey.of(scene)) is None or survey.objection:
        guess = reasons.GUESSED_UP.format(plane) if plane and not controlled else ""
        return scene, None, (survey.objection if survey else "") + guess
    scene.transform(survey.alignment.similarity)
    return scene, survey.georeference(scene), ""


def _stand_upright(scene: Scene) -> Plane:
    views, tracks = scene.table.view[scene.inlier], scene.table.track[scene.inlier]
    depths = np.einsum("ni,ni->n", scene.poses[views, 2, :3], scene.points[tracks]) + scene.poses[views, 2, 3]
    placed, points = scene.placed, scene.points[scene.triangulated]
    similarity, plane = upright_frame(scene.poses[placed], scene.centers[placed], points, float(np.median(depths)))
    scene.transform(similarity)
    return plane


def _views_and_cloud(scene: Scene, placed: Seen, keys: Container[int]) -> tuple[tuple[View, ...], Cloud]:
    views, numbers, colors = [], np.cumsum(scene.triangulated) - 1, np.zeros((scene.triangulated.sum(), 3))
    for view, rows in sorted(placed.items()):
        photo, features, points = scene.photos[view], rows[:, 0], numbers[rows[:, 1]]
        views.append(scene.as_view(view, features, points, view in keys))
        colors[points] += photo.colors[features]
    colors /= np.bincount(np.concatenate([view.points for view in views]))[:, None]
    return tuple(views), Cloud(scene.points[scene.triangulated], np.rint(colors).astype(np.uint8))
