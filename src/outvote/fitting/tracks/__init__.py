"""Feature tracks, grouped by rigid motion.

`affinity` ties tracks that run side by side into small clusters, and `grouping` joins the clusters that one body
explains, as `rigidity` measures it in the `windows` of frames where tracks are complete, by
fitting `cameras`. A long video is first cut into `clips`.
"""

from outvote.fitting.tracks.verb import Motions, segment_tracks

__all__ = ["Motions", "segment_tracks"]
