"""The search for models that their links agree with: several starts for each group of photos, and the best of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outvote.io import progress
from outvote.reconstruction.linking.track_table import TrackTable
from outvote.reconstruction.mapping.averaging import Rotations, global_start
from outvote.reconstruction.mapping.calibration import regroup_lenses
from outvote.reconstruction.mapping.growth import grow
from outvote.reconstruction.mapping.refinement import CONVERGED, adjust_globally, with_loops_closed
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.mapping.start import has_depth, start, starting_pairs
from outvote.reconstruction.mapping.validation import DISPUTED_SHARE, Check, check
from outvote.viewgraph.graph import Links, Pair, ViewGraph

# Pairs from which one group is started, at most. A start that fails costs little.
MOST_PAIRS = 8
# Starts that are grown into whole models, at most.
MOST_MODELS = 4
# Two starts found the same model if their scores differ by less than this share.
SAME_SCORE = 0.02
# A model that lacks more than this share of the photos linked to it may be stuck, so another start is tried.
MOST_MISSING = 0.1
# Up to this many views with several lenses can bend together. A second start must then confirm the model.
FEW_VIEWS = 40
# The share of a model's views that may be left out to end a contradiction. Beyond it, the model is what is wrong.
MOST_REMOVED = 0.2
# Photos that could make a further model. Two are as a rule a repeated detail.
SMALLEST_GROUP = 3


class Candidate(NamedTuple):
    """A finished model on thinned tracks, with its score, its check, and the views that the check removed."""

    scene: Scene
    score: float
    check: Check
    removed: tuple[int, ...] = ()


def find_models(empty: Scene, links: Links) -> list[Candidate]:
    """Return a model for each group of photos that has one, largest first. No photo is in two."""
    pairs, models = starting_pairs(empty, links), list[Candidate]()
    while pairs:
        labels = ViewGraph(len(empty.placed), links).groups()
        used = labels == labels[pairs[0][0]]
        if not models or used.sum() >= SMALLEST_GROUP:
            best = _best_model(empty, links, [pair for pair in pairs if used[pair[0]]], used)
            if best is not None:
                models.append(_without_misplaced_views(best, links))
                used = best.scene.placed
        links = {pair: link for pair, link in links.items() if not used[list(pair)].any()}
        pairs = [pair for pair in pairs if pair in links]
    return sorted(models, key=lambda model: (-model.scene.placed.sum(), -model.score))


def _best_model(empty: Scene, links: Links, pairs: list[Pair], group: np.ndarray) -> Candidate | None:
    """Map incrementally. If anything is amiss, ask the links' own rotations which of them are false, and map again."""
    best = _incremental(empty, links, pairs, group)
    if best is None or (best.check.fits_well and not best.check.contradicting and best.scene.placed[group].all()):
        return best
    links = {pair: link for pair, link in links.items() if group[pair[0]]}
    if (rotations := Rotations.of(best.scene, links)) is None:
        return best
    suspect = rotations.contradict(best.scene) or not best.check.fits_well
    if not suspect and (_is_complete(best, group) or len(rotations.links) == len(links)):
        return best
    table = TrackTable.of(empty.photos, rotations.links).thinned(rotations.links)
    true_pairs = [pair for pair in pairs if pair in rotations.links]
    others = [global_start(best.scene.with_table(table), rotations)] if suspect else []
    if len(rotations.links) < len(links):
        again = _incremental(Scene(table, empty.priors, empty.workers), rotations.links, true_pairs, group)
        others.append(again.scene if again else None)
    for scene in filter(None, others):
        if other := _finish(scene, links, scene.placed):
            gain = other.check.explained / max(best.check.explained, 1) - 1
            # Scores compare only on one table.
            if gain > SAME_SCORE or (gain > -SAME_SCORE and other.score > best.scene.with_table(table).score()):
                best = other
    return best


def _incremental(empty: Scene, links: Links, pairs: list[Pair], group: np.ndarray) -> Candidate | None:
    candidates: list[Candidate] = []
    for pair in _varied(pairs, candidates):
        scene = start(empty, pair, links[pair], group)
        if scene is None or (candidate := _finish(scene, links, group)) is None:
            continue
        confirmed = any(abs(other.score / candidate.score - 1) < SAME_SCORE for other in candidates[:1])
        candidates.append(candidate)
        candidates.sort(key=lambda each: -each.score)
        if _is_convincing(candidates[0], group, confirmed) or len(candidates) == MOST_MODELS:
            break
    return candidates[0] if candidates else None


def _varied(pairs: list[Pair], candidates: list[Candidate]) -> Iterator[Pair]:
    """Yield the best pairs, preferring views that no start has used, and then those that the best model lacks."""
    waiting, used = list(pairs), set[int]()
    for _ in range(min(MOST_PAIRS, len(pairs))):
        placed = set(candidates[0].scene.views.tolist() if candidates else ())
        pair = min(waiting, key=lambda pair: (len(used.intersection(pair)), not placed.isdisjoint(pair)))
        waiting.remove(pair)
        used.update(pair)
        yield pair


def _finish(scene: Scene, links: Links, group: np.ndarray) -> Candidate | None:
    for _ in range(2):  # lenses of their own may let further views in
        list(progress(grow(scene, group, links), "Placing images", int(group.sum() - scene.placed.sum())))
        adjust_globally(scene)
        scene = regroup_lenses(before := with_loops_closed(scene))
        if scene is before:
            break
    adjust_globally(scene, "whole", 40, CONVERGED / 10)  # the principal point moves slowly
    return Candidate(scene, scene.score(), check(scene, links)) if has_depth(scene) else None


def _is_convincing(best: Candidate, group: np.ndarray, confirmed: bool) -> bool:
    scene = best.scene
    rigid = scene.placed.sum() > FEW_VIEWS or np.count_nonzero(scene.users()) == 1
    return confirmed or (_is_complete(best, group) and rigid and best.check.fits_well)


def _is_complete(model: Candidate, group: np.ndarray) -> bool:
    return bool(model.scene.placed.sum() >= (1 - MOST_MISSING) * group.sum())


def _without_misplaced_views(model: Candidate, links: Links) -> Candidate:
    """Leave out views that contradict a firm model. Where both sides are in dispute, that would only hide the fault."""
    scene, verdict, removed = model.scene, model.check, list[int]()
    while not verdict and len(removed) < MOST_REMOVED * model.scene.placed.sum():
        worst = int(verdict.disputed.argmax())
        opponents = [sum(pair) - worst for pair in verdict.contradicting if worst in pair]
        if verdict.disputed[opponents].max() >= max(DISPUTED_SHARE, verdict.disputed[worst] / 2):
            break
        (scene := scene.copy()).remove(worst)
        adjust_globally(scene)
        verdict, removed = check(scene, links), [*removed, worst]
    return Candidate(scene, scene.score(), verdict, tuple(removed)) if verdict and has_depth(scene) else model
