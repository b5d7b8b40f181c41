"""This package finds several structures in one set of points (multi-model fitting).

A cloud that lies on surfaces goes to `scans`. `extents` says where a structure in space is.

Other points are a mixture of structures and outliers, in proportions that each point takes from its `neighbours`.
A `structure` is one component, of one of the `kinds`, and `mixture` shares the points out by their `odds`.

`discovery` decides which components exist, on a few thousand points at most: `proposals` lead to `growth`, `revision`
follows, and both rest on `validation`. `labelling` carries the outcome to all rows, and `second_pass` repeats it on
what a large input has left over. Last, `connection` may split a structure, and each is fitted to its `members`.
"""

from outvote.fitting.segmentation.result import Segmentation
from outvote.fitting.segmentation.verb import segment

__all__ = ["Segmentation", "segment"]
