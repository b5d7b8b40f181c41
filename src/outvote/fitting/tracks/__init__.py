"""Feature tracks, grouped by rigid motion.

`affinity` ties tracks that run side by side into small clusters, and `grouping` merges the `groups` that one body
explains. `video` fits a motion to some tracks, by the bundle `adjustment` of their `reprojection` errors. A long video
is first cut into `clips`.
"""

from outvote.fitting.tracks.verb import Motions, segment_tracks

__all__ = ["Motions", "segment_tracks"]
