"""A sparse model in the making: poses, lenses and points, and which observations agree with them."""

import copy
import math
from typing import Literal

import numpy as np

from outvote.geometry import Camera
from outvote.models.transforms.similarity import Similarity
from outvote.reconstruction.adjustment import bundle
from outvote.reconstruction.adjustment.bundle import Adjustment, PositionPrior
from outvote.reconstruction.adjustment.parts import map_parts
from outvote.reconstruction.adjustment.schur import Observations, Unknowns
from outvote.reconstruction.adjustment.triangulation import cast_rays, intersect_rays, measure_angles
from outvote.reconstruction.linking.track_table import TrackTable
from outvote.reconstruction.mapping.lenses import FEWEST_VIEWS_FOR_ALL, Lenses, as_camera
from outvote.reconstruction.result import View

# The angle between a point's rays below which its depth is mostly noise.
LEAST_ANGLE = math.radians(1.0)
# The scale of Cauchy's loss, in median residuals. It keeps 90% of the efficiency on normal noise.
LOSS_SCALE = 2.0
# The noise is taken to be at least this share of the tolerance, so that exact data do not give a loss of no width.
LEAST_NOISE = 0.01
# Gauss-Newton steps from where two rays meet to the best point for all.
POINT_STEPS = 2
# Models are compared at this noise, as a share of the tolerance. It is that of SIFT in sharp photos.
SCORE_SCALE = 0.1

# Which lenses an adjustment moves: none, those of just one view, or all. Only "whole" frees more than f and k1.
FreeLenses = Literal["none", "single", "all", "whole"]


class Scene:
    """A point exists where its track is `triangulated`, and an observation takes part where it is an `inlier`.

    Attributes:
        lens_of: Each view's row in `lenses`.
        visible: How many of its tracks are triangulated, for each view.
        limit: The largest residual of an inlier, as a share of the tolerance.
    """

    def __init__(self, table: TrackTable, priors: Lenses, workers: int | None = 1) -> None:
        self.photos, self.table, self.priors, self.workers = table.photos, table, priors, workers
        count = len(self.photos)
        self.poses, self.placed = np.tile(np.eye(3, 4), (count, 1, 1)), np.zeros(count, bool)
        self.lenses, self.lens_of = priors.start.copy(), priors.shared.copy()
        self.points, self.triangulated = np.zeros((table.count, 3)), np.zeros(table.count, bool)
        self.inlier, self.visible = np.zeros(len(table.view), bool), np.zeros(count, int)
        self.limit = 1.0

    def copy(self) -> "Scene":
        """Return a scene that can change without this one."""
        other = copy.copy(self)
        vars(other).update({name: each.copy() for name, each in vars(self).items() if isinstance(each, np.ndarray)})
        return other

    def with_table(self, table: TrackTable) -> "Scene":
        """Return the same cameras with points for the tracks of another table."""
        other = Scene(table, self.priors, self.workers)
        other.poses, other.placed, other.limit = self.poses.copy(), self.placed.copy(), self.limit
        other.lenses, other.lens_of = self.lenses.copy(), self.lens_of.copy()
        other.triangulate(other.tracks)
        return other

    @property
    def views(self) -> np.ndarray:
        """The placed views."""
        return np.flatnonzero(self.placed)

    @property
    def tracks(self) -> np.ndarray:
        """The tracks that placed views see."""
        return self.table.tracks_in(self.views)

    @property
    def centers(self) -> np.ndarray:
        return bundle.centers_of(self.poses)

    @property
    def focals(self) -> np.ndarray:
        """Each view's focal length."""
        return self.lenses[self.lens_of, 0]

    def camera(self, view: int) -> Camera:
        return as_camera(self.lenses[self.lens_of[view]])

    def as_view(self, view: int, features: np.ndarray, points: np.ndarray, key_frame: bool = True) -> View:
        """Return a view as users get it, whose `features` show these rows of a cloud."""
        photo, pose, camera = self.photos[view], self.poses[view], self.priors.known or self.camera(view)
        seen = photo.pixels[features], points
        return View(photo.name, photo.size, camera, pose[:, :3], pose[:, 3], *seen, key_frame, photo.tags.orientation)

    def users(self) -> np.ndarray:
        """Count the placed views of each lens."""
        return np.bincount(self.lens_of[self.placed], minlength=len(self.lenses))

    def rays(self, views: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Return the unit direction, in the world, of each pixel in its view."""
        cast_rays(self.poses, self.lenses, views, self.lens_of, pixels, rays := np.empty((len(views), 3)))
        return rays

    def place(self, view: int, rotation: np.ndarray, translation: np.ndarray) -> None:
        self.poses[view, :, :3], self.poses[view, :, 3], self.placed[view] = rotation, translation, True

    def remove(self, view: int) -> None:
        """Take a view out of the model, with the points that need it."""
        self.placed[view] = self.inlier[self.table.of_view[view]] = False
        tracks = self.table.tracks_in([view])
        self.forget(tracks)
        self.triangulate(tracks)

    def separate(self, view: int, focal: float) -> None:
        """Give a view a lens of its own, which starts like its last but for the focal length."""
        self.lenses[self.priors.own[view]] = focal, *self.lenses[self.lens_of[view], 1:]
        self.lens_of[view] = self.priors.own[view]

    def transform(self, similarity: Similarity) -> None:
        """Move the whole model."""
        self.points = similarity(self.points)
        self.poses[:, :, :3] = self.poses[:, :, :3] @ similarity.rotation.T
        self.poses[:, :, 3] = similarity.scale * self.poses[:, :, 3] - self.poses[:, :, :3] @ similarity.translation

    def forget(self, tracks: np.ndarray) -> None:
        """Delete the points of these tracks."""
        self._mark(tracks, np.zeros(len(tracks), bool))
        self.inlier[self.table.of_tracks(tracks)] = False

    def triangulate(self, tracks: np.ndarray) -> None:
        """Filter these tracks, and triangulate anew those that have no point or that observations disagree with."""
        self.filter_observations(tracks)
        rows = self._placed_rows(tracks)
        owners = np.searchsorted(tracks, self.table.track[rows])
        agreeing, total = (np.bincount(owners, weights, len(tracks)) for weights in (self.inlier[rows], None))
        rows = rows[((total >= 2) & (2 * agreeing <= total))[owners]]
        tracks, unknowns, seen = self.gather(rows)
        centers, rays = self.centers, self.rays(seen.views, seen.pixels)

        def intersect(part: Unknowns, rows: Observations) -> None:
            intersect_rays(part, rows, centers, rays, self.limit)

        list(map_parts(intersect, unknowns, seen, self.workers))
        for _ in range(POINT_STEPS):
            unknowns = bundle.refine_points(unknowns, seen, self.limit / 2, self.workers)
        self.points[tracks] = unknowns.points
        self._judge(rows, tracks, unknowns, seen)

    def filter_observations(self, tracks: np.ndarray) -> None:
        """Decide which observations of these tracks are inliers, and which of their points stay."""
        rows = self._placed_rows(tracks[self.triangulated[tracks]])
        self._judge(rows, *self.gather(rows))

    def adjustment(
        self, tracks: np.ndarray, views: np.ndarray, lenses: FreeLenses, positions: PositionPrior | None = None
    ) -> tuple[np.ndarray, Adjustment]:
        """Return the bundle adjustment of these tracks and views, and those of the tracks that have a point.

        The weights of `positions` are the inverses of their standard deviations.
        """
        rows = self.table.of_tracks(tracks)
        tracks, unknowns, seen = self.gather(rows[self.inlier[rows]])
        noise, users = self._noise(unknowns, seen), self.users()
        free_views, free_lenses = np.zeros(len(self.placed), bool), np.zeros(len(self.lenses), bool)
        free_views[views], free_lenses[self.lens_of[views]] = True, lenses != "none"
        free_lenses |= lenses in ("all", "whole")
        free_lenses &= (users == 1) | (lenses != "single")
        whole = users >= FEWEST_VIEWS_FOR_ALL if lenses == "whole" else None
        prior = self.priors.prior(self.lenses, noise, free_lenses, whole)
        positions = positions and positions._replace(weight=positions.weight * noise)
        return tracks, Adjustment(unknowns, seen, free_views, prior, LOSS_SCALE * noise, positions, self.workers)

    def solve(self, tracks: np.ndarray, adjustment: Adjustment, most_steps: int, least_gain: float) -> None:
        """Take the result of an `adjustment`."""
        if len(tracks):
            self.poses, self.lenses, self.points[tracks] = adjustment.solve(most_steps, least_gain)

    def noise(self) -> float:
        """Return the median residual of the inliers, as a share of the tolerance."""
        return self._noise(*self.gather(np.flatnonzero(self.inlier))[1:])

    def score(self) -> float:
        """Return the log-likelihood ratio of the inliers against outliers, by which models of one table are compared.

        A point absorbs three of the numbers that its observations give, and those are no evidence.
        """
        _, unknowns, seen = self.gather(np.flatnonzero(self.inlier))
        residuals, lengths = self.residuals(unknowns, seen), np.diff(seen.starts)
        gains = np.log((SCORE_SCALE**2 + 1) / (SCORE_SCALE**2 + np.minimum(residuals, 1) ** 2))
        return float(gains @ np.repeat(1 - 1.5 / lengths, lengths))

    def angles(self) -> np.ndarray:
        """Return the angle between the rays of each point, in degrees."""
        tracks, unknowns, seen = self.gather(rows := np.flatnonzero(self.inlier))
        measure_angles(unknowns.points, seen, self.centers, self.inlier[rows], cosines := np.empty(len(tracks)))
        return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

    def gather(self, rows: np.ndarray) -> tuple[np.ndarray, Unknowns, Observations]:
        """Return the tracks that sorted rows belong to, and the rows in the form that kernels take."""
        owners, views = self.table.track[rows], self.table.view[rows]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        starts, tracks = np.append(firsts, len(rows)), owners[firsts]
        seen = Observations(starts, views, self.lens_of[views], self.table.pixel[rows], self.table.precision[rows])
        return tracks, Unknowns(self.poses, self.lenses, self.points[tracks]), seen

    def residuals(self, unknowns: Unknowns, seen: Observations) -> np.ndarray:
        """Return the errors of what `gather` gave, as shares of the tolerance."""
        return bundle.reprojection_errors(unknowns, seen, self.workers) * seen.precisions

    def _judge(self, rows: np.ndarray, tracks: np.ndarray, unknowns: Unknowns, seen: Observations) -> None:
        """Two views cannot expose a wrong match on the right epipolar line. So if more see it, three must agree."""
        inlier, cosines = self.residuals(unknowns, seen) < self.limit, np.empty(len(tracks))
        measure_angles(unknowns.points, seen, self.centers, inlier, cosines)
        lengths = np.diff(seen.starts)
        agreeing = np.diff(np.append(0, np.cumsum(inlier))[seen.starts])
        kept = (agreeing >= np.minimum(lengths, 3)) & (cosines < math.cos(LEAST_ANGLE))
        self._mark(tracks, kept)
        self.inlier[rows] = inlier & np.repeat(kept, lengths)

    def _mark(self, tracks: np.ndarray, triangulated: np.ndarray) -> None:
        changed = tracks[self.triangulated[tracks] != triangulated]
        self.triangulated[tracks], rows = triangulated, self.table.of_tracks(changed)
        np.add.at(self.visible, self.table.view[rows], np.where(self.triangulated[self.table.track[rows]], 1, -1))

    def _noise(self, unknowns: Unknowns, seen: Observations) -> float:
        return max(float(np.median(self.residuals(unknowns, seen))), LEAST_NOISE) if len(seen.views) else 1.0

    def _placed_rows(self, tracks: np.ndarray) -> np.ndarray:
        rows = self.table.of_tracks(tracks)
        return rows[self.placed[self.table.view[rows]]]
