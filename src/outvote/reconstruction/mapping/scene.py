"""A sparse model in the making: poses, lenses and points, and which observations agree with them."""

import math
from collections.abc import Sequence

import numpy as np

from outvote.geometry import Camera
from outvote.reconstruction.adjustment import bundle, schur
from outvote.reconstruction.adjustment.schur import Observations, Unknowns
from outvote.reconstruction.adjustment.triangulation import intersect_rays, measure_angles
from outvote.reconstruction.linking.links import tracks_of
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.mapping.lenses import FIXED, Lenses, as_camera
from outvote.viewgraph.graph import Links

LEAST_ANGLE = math.radians(1.0)  # between a point's rays; below it, depth is mostly noise
SHARP_SIZE = 0.003  # of the diagonal: a feature larger than this is placed less precisely
LOSS_SCALE = 2.0  # of Cauchy's loss, in median residuals
LEAST_NOISE = 0.01  # of the tolerance
CLEARLY_LOWER = 0.95  # where the motion says nothing of the focal length, it drifts at no gain
POINT_STEPS = 2


class TrackTable:
    """The tracks' observations, sorted by track. `precision` turns an error in pixels into a share of the tolerance."""

    def __init__(self, photos: Sequence[Photo], links: Links) -> None:
        tracks = tracks_of(photos, links)
        self.track, self.view, self.feature, self.count = tracks.track, tracks.view, tracks.feature, tracks.count
        rows = np.cumsum([0, *(len(photo.points) for photo in photos)])[self.view] + self.feature
        self.pixel = np.concatenate([photo.points for photo in photos])[rows]
        self.precision = np.concatenate([_precisions(photo) for photo in photos])[rows]
        ends = np.cumsum(np.bincount(self.view, minlength=len(photos)))
        self.of_view = np.split(np.argsort(self.view, kind="stable"), ends[:-1])
        self.starts = np.searchsorted(self.track, np.arange(self.count + 1))

    def of_tracks(self, tracks: np.ndarray) -> np.ndarray:
        """The rows of these tracks, which must be sorted."""
        lengths = self.starts[tracks + 1] - self.starts[tracks]
        return np.repeat(self.starts[tracks] - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def _precisions(photo: Photo) -> np.ndarray:
    return 1 / (photo.tolerance * np.hypot(1, photo.sizes / (SHARP_SIZE * photo.diagonal)) / 1.2)


def _noise(unknowns: Unknowns, seen: Observations) -> float:
    return max(float(np.median(bundle.reprojection_errors(unknowns, seen) * seen.precisions)), LEAST_NOISE)


class Scene:
    """A point exists where its track is `triangulated`, and an observation takes part where it is an `inlier`."""

    def __init__(self, photos: Sequence[Photo], seen: TrackTable, lenses: Lenses) -> None:
        self.photos, self.seen, self.priors = photos, seen, lenses
        self.poses, self.placed = np.tile(np.eye(3, 4), (len(photos), 1, 1)), np.zeros(len(photos), bool)
        self.lenses = lenses.start.copy()
        self.points, self.triangulated = np.zeros((seen.count, 3)), np.zeros(seen.count, bool)
        self.inlier = np.zeros(len(seen.view), bool)
        self.limit = 1.0  # the largest residual of a inlying observation

    @property
    def centers(self) -> np.ndarray:
        return -np.einsum("vij,vi->vj", self.poses[:, :, :3], self.poses[:, :, 3])

    def camera(self, view: int) -> Camera:
        return as_camera(self.lenses[self.priors.of[view]])

    def place(self, view: int, rotation: np.ndarray, translation: np.ndarray) -> None:
        self.poses[view], self.placed[view] = np.column_stack([rotation, translation]), True

    def tracks_in(self, view: int) -> np.ndarray:
        return self.seen.track[self.seen.of_view[view]]

    def triangulate(self, tracks: np.ndarray) -> None:
        """Review these tracks, and triangulate anew those that have no point or that observations disagree with."""
        rows = self._placed_rows(tracks)
        self.filter_observations(tracks)
        owners = self.seen.track[rows]
        good, total = (np.bincount(owners, weights, self.seen.count) for weights in (self.inlier[rows], None))
        rows = rows[((total >= 2) & (2 * good <= total))[owners]]
        tracks, unknowns, seen = self._gather(rows)
        rays = np.empty((len(rows), 3))
        for lens in np.unique(seen.lenses):
            rays[seen.lenses == lens] = as_camera(self.lenses[lens]).rays(seen.pixels[seen.lenses == lens])
        rays = np.einsum("nij,ni->nj", self.poses[seen.views, :, :3], rays)
        intersect_rays(unknowns, seen, self.centers, np.ascontiguousarray(rays), self.limit)
        still = np.zeros((len(self.poses), schur.BLOCK))
        for _ in range(POINT_STEPS):
            unknowns.points[:] = schur.move_points(unknowns, seen, still, still, self.limit / 2, 1e-6)
        self.points[tracks], self.triangulated[tracks] = unknowns.points, True
        self.filter_observations(tracks)

    def filter_observations(self, tracks: np.ndarray) -> None:
        """Decide which observations of these tracks are good, and which of their points stay.

        Two views cannot expose a wrong match on the right epipolar line. So where more see a track, three must agree.
        """
        rows = self._placed_rows(tracks[self.triangulated[tracks]])
        tracks, unknowns, seen = self._gather(rows)
        good, cosines = bundle.reprojection_errors(unknowns, seen) * seen.precisions < self.limit, np.empty(len(tracks))
        measure_angles(unknowns.points, seen, self.centers, good, cosines)
        lengths = np.diff(seen.starts)
        agreeing = np.diff(np.append(0, np.cumsum(good))[seen.starts])
        self.triangulated[tracks] = (agreeing >= np.minimum(lengths, 3)) & (cosines < math.cos(LEAST_ANGLE))
        self.inlier[rows] = good & np.repeat(self.triangulated[tracks], lengths)

    def adjust(
        self, tracks: np.ndarray, views: np.ndarray, lenses: str | None, iterations: int, least_gain: float
    ) -> None:
        """Bundle-adjust the points of `tracks`, the `views` in a mask, and the lenses: "rough", "thorough" or None."""
        rows = self.seen.of_tracks(tracks)
        tracks, unknowns, seen = self._gather(rows[self.inlier[rows]])
        if len(tracks):
            noise = _noise(unknowns, seen)
            prior = lenses and self.priors.prior(noise, thorough=lenses == "thorough")
            result = bundle.adjust(unknowns, seen, views, prior or None, LOSS_SCALE * noise, iterations, least_gain)
            self.poses, self.lenses, self.points[tracks] = result

    def focal_doubt(self) -> float:
        """The standard deviation of the least certain focal length, as a share of it."""
        _, unknowns, seen = self._gather(np.flatnonzero(self.inlier))
        noise = _noise(unknowns, seen)
        if (prior := self.priors.prior(noise, thorough=True)) is None:
            return 0.0
        variances = bundle.focal_variances(unknowns, seen, prior, LOSS_SCALE * noise)
        return float(np.max(noise * np.sqrt(np.abs(variances)) / self.lenses[:, 0]))

    def focal_misfit(self) -> float:
        """The share by which a focal length moves once it is free, if that lowers the residuals; else zero."""
        _, unknowns, seen = self._gather(np.flatnonzero(self.inlier))
        noise, weight = _noise(unknowns, seen), np.full(self.lenses.shape, 1 / FIXED)
        weight[:, 0] = noise / self.lenses[:, 0]
        freed = bundle.adjust(
            unknowns, seen, self.placed, bundle.LensPrior(self.lenses, weight), LOSS_SCALE * noise, 20
        )
        change = float(np.abs(freed.lenses[:, 0] / self.lenses[:, 0] - 1).max())
        return change if _noise(freed, seen) < CLEARLY_LOWER * noise else 0.0

    def residuals(self) -> np.ndarray:
        """Of the inlying observations, as shares of the tolerance."""
        _, unknowns, seen = self._gather(np.flatnonzero(self.inlier))
        return bundle.reprojection_errors(unknowns, seen) * seen.precisions

    def angles(self) -> np.ndarray:
        """Between the rays of each point, in degrees."""
        tracks, unknowns, seen = self._gather(np.flatnonzero(self.inlier))
        measure_angles(unknowns.points, seen, self.centers, self.inlier[self.inlier], cosines := np.empty(len(tracks)))
        return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

    def _placed_rows(self, tracks: np.ndarray) -> np.ndarray:
        rows = self.seen.of_tracks(tracks)
        return rows[self.placed[self.seen.view[rows]]]

    def _gather(self, rows: np.ndarray) -> tuple[np.ndarray, Unknowns, Observations]:
        """Sorted rows in the form that kernels take, and the tracks that they belong to."""
        owners, views = self.seen.track[rows], self.seen.view[rows]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        starts, tracks = np.append(firsts, len(rows)), owners[firsts]
        seen = Observations(starts, views, self.priors.of[views], self.seen.pixel[rows], self.seen.precision[rows])
        return tracks, Unknowns(self.poses, self.lenses, self.points[tracks]), seen
