"""Several structures in one set of points.

The points are a mixture of structures and outliers, in proportions that each point takes from its `neighbours`.
`structure` is one component, and `mixture` shares the points out. `discovery` decides which components exist, by
`proposals` and `revision`, on a few thousand points at most; `labelling` carries the outcome to all rows, and
`closer` repeats it on what a large input has left over.
"""

from outvote.fitting.segmentation.result import Segmentation
from outvote.fitting.segmentation.verb import segment

__all__ = ["Segmentation", "segment"]
