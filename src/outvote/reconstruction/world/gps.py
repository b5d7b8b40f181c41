"""Scale, north and a prior against drift, from where the photos say that they were taken."""

import math
from typing import NamedTuple

import numpy as np

from outvote.reconstruction.adjustment.bundle import PositionPrior
from outvote.reconstruction.mapping.scene import Scene
from outvote.reconstruction.world.alignment import Alignment, align, residuals_of
from outvote.reconstruction.world.geodesy import Georeference, Position, to_local, utm_zone

# The least standard deviation of a receiver that states none, in metres. Small residuals may be a slow drift.
USUAL_DEVIATION = 1.0
# Satellites are only ever above, so heights err about twice as much.
HEIGHT_FACTOR = 2.0
# The cameras must spread over this many standard deviations. A drift of one then changes the scale by under a quarter.
LEAST_SPREAD = 4.0
# Three positions fix a similarity, and leave two numbers to check it.
FEWEST_FIXES = 3
# The share of the positions that must agree. A receiver without a signal repeats its last one.
LEAST_SHARE = 0.6


class Survey(NamedTuple):
    """The placed views that have GPS, their positions around `origin`, and the fit of the model to those."""

    views: np.ndarray
    origin: Position
    places: np.ndarray
    alignment: Alignment

    @classmethod
    def of(cls, scene: Scene) -> "Survey | None":
        """Fit an upright model to its photos' GPS, if enough of them have it."""
        fixes = {view: fix for view in scene.views.tolist() if (fix := scene.photos[view].tags.fix) is not None}
        if len(fixes) < FEWEST_FIXES:
            return None
        views, table = np.array(list(fixes)), np.array(list(fixes.values()))
        origin, places = to_local(table[:, :3])
        stated = np.median(np.nan_to_num(table[:, 3], nan=USUAL_DEVIATION))
        return cls(views, origin, places, align(scene.centers[views], places, float(stated), HEIGHT_FACTOR))

    @property
    def objection(self) -> str:
        """Why the GPS must not be used, as a sentence after a space; empty if it may be."""
        used, deviation = self.alignment.used, self.alignment.deviation
        spread = math.sqrt(np.var(self.places[used][:, ::2], axis=0).sum())
        if used.mean() < LEAST_SHARE:
            return f" The GPS is not used: only {used.sum()} of its {len(used)} positions agree with the images."
        if spread < LEAST_SPREAD * deviation:
            return (
                f" The GPS is too coarse for this scene, and is not used: it errs by {deviation:.1f} m or more, and "
                f"its positions spread over only {spread:.1f} m."
            )
        return ""

    def prior(self, count: int) -> PositionPrior:
        """Return the prior on the centres of `count` views, in the world's frame."""
        mean, weight = np.zeros((2, count, 3))
        views, places = self.views[self.alignment.used], self.places[self.alignment.used]
        mean[views] = np.nan_to_num(places)
        weight[views] = np.isfinite(places) / (self.alignment.deviation * np.array([1, HEIGHT_FACTOR, 1]))
        return PositionPrior(mean, weight)

    def georeference(self, scene: Scene) -> Georeference:
        """Report on a scene that has been moved into the world's frame."""
        names = [scene.photos[view].name for view in self.views]
        blunders = tuple(name for name, used in zip(names, self.alignment.used, strict=True) if not used)
        residuals = residuals_of(names, scene.centers[self.views], self.places)
        return Georeference("gps", self.origin, utm_zone(self.origin), residuals, blunders)
