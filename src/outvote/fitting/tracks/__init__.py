"""Feature tracks, grouped by rigid motion.

`likeness` ties tracks that run side by side into small bundles, and `grouping` joins the bundles that one body
explains, as `rigidity` measures it in the `windows` of frames where tracks are complete, by
fitting `cameras`. A long video is first cut into `clips`.
"""

from outvote.fitting.tracks.verb import Motions, segment_tracks

__all__ = ["Motions", "segment_tracks"]
