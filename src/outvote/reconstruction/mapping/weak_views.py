"""The pose of a view that sees too few of the model's points, from its links (structure-less resection).

The strongest link gives the rotation and the direction from its other view. The few points, and the matches with
further views, vote for the distance. That is how a photo at the corner of a flight is placed.
"""

import numpy as np

from outvote.reconstruction.mapping.motions import motions_of
from outvote.reconstruction.mapping.refinement import CONVERGED
from outvote.reconstruction.mapping.registration import Registration
from outvote.reconstruction.mapping.scene import Scene
from outvote.viewgraph.graph import Links

# The errors up to which an observation votes, in tolerances: an inlier's, or what the rough pose of one link may need.
VOTE_LIMITS = 1.0, 6.0
# A distance must get this many votes more than those that differ from it by the factor below. Chance gives one or two.
FEWEST_VOTES = 8
# Views in one row agree with any distance, and only votes that are lost at this factor count.
OTHER_DISTANCE = 1.5
# Distances that are tried, at most. If a tenth of the observations are right, one of them is among these.
MOST_CANDIDATES = 100


def register_by_links(scene: Scene, view: int, links: Links) -> Registration | None:
    """Return the pose that most observations agree with after adjustment. `links` are those of the view."""
    placed = [pair for pair in links if scene.placed[sum(pair) - view]]
    lens = scene.lens_of[view]
    if not placed or (scene.priors.guessed[lens] and not scene.users()[lens]):
        return None
    pair = max(placed, key=lambda pair: links[pair].strength)
    anchor, found = sum(pair) - view, []
    for motion in motions_of(scene, pair, links[pair]):
        motion = motion if pair[0] == anchor else motion.inverse()
        trial, direction = scene.copy(), motion.center @ scene.poses[anchor, :, :3]
        trial.poses[view, :, :3] = rotation = motion.rotation @ scene.poses[anchor, :, :3]
        if (distance := _vote(trial, view, anchor, direction)) is not None:
            trial.place(view, rotation, -rotation @ (scene.centers[anchor] + distance * direction))
            found.append(_refined(trial, view, anchor))
    return max(filter(None, found), key=lambda each: each.support, default=None)


def _vote(scene: Scene, view: int, anchor: int, direction: np.ndarray) -> float | None:
    """Each piece of evidence is a plane on which the view's centre must lie, and the range at which it was seen."""
    table, own = scene.table, scene.table.of_view[view]
    rays, known, centers = (
        scene.rays(table.view[own], table.pixel[own]),
        scene.triangulated[table.track[own]],
        scene.centers,
    )
    rows = table.of_tracks(table.track[own[~known]])
    rows = rows[scene.placed[table.view[rows]] & (table.view[rows] != anchor)]
    ours, theirs = (
        rays[np.searchsorted(table.track[own], table.track[rows])],
        scene.rays(table.view[rows], table.pixel[rows]),
    )
    # A match's plane holds both rays. A point's holds its ray, and cuts the direction as steeply as it can.
    normals = np.vstack([np.cross(ours, theirs), np.cross(rays[known], np.cross(rays[known], direction))])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    offsets = np.vstack([centers[table.view[rows]], scene.points[table.track[own[known]]]]) - centers[anchor]
    heights, slopes = np.sum(normals * offsets, axis=1), normals @ direction
    candidates = (heights / np.where(slopes == 0, 1, slopes))[:: len(slopes) // MOST_CANDIDATES + 1]
    if not len(candidates := candidates[candidates > 0]):
        return None

    def votes(distances: np.ndarray, angle: float) -> np.ndarray:
        ranges = np.linalg.norm(offsets - distances[:, None, None] * direction, axis=2)
        # An error of the rays moves a match's plane the more, the nearer they are to parallel.
        ranges[:, : len(rows)] /= np.linalg.norm(np.cross(ours, theirs), axis=1) + angle
        return np.sum(np.abs(heights - distances[:, None] * slopes) < angle * ranges, axis=1)

    for angle in np.multiply(VOTE_LIMITS, scene.photos[view].tolerance / scene.focals[view]):
        best = candidates[votes(candidates, angle).argmax()]
        most, *others = votes(best * np.array([1, OTHER_DISTANCE, 1 / OTHER_DISTANCE]), angle)
        if most - max(others) >= FEWEST_VOTES:
            return float(best)
    return None


def _refined(scene: Scene, view: int, anchor: int) -> Registration | None:
    tracks, final = scene.table.tracks_in([view]), scene.limit
    for scene.limit in (VOTE_LIMITS[-1], final):
        scene.triangulate(tracks)
        scene.solve(*scene.adjustment(tracks, np.array([view]), "none"), 10, CONVERGED)
    scene.filter_observations(tracks)
    own = scene.table.of_view[view]
    rows = scene.table.of_tracks(scene.table.track[own[scene.inlier[own]]])
    rows = rows[scene.inlier[rows] & ~np.isin(scene.table.view[rows], (view, anchor))]
    if len(np.unique(scene.table.track[rows])) < FEWEST_VOTES:
        return None
    return Registration(
        scene.poses[view, :, :3], scene.poses[view, :, 3], scene.focals[view], int(scene.inlier[own].sum())
    )
