"""Two sets of points are brought together, with no pairs given.

| Module | Job |
|---|---|
| `verb` | `register` checks its arguments, and tells scans from sparse points |
| `surfaces` | The course for scans: `scans`, `descriptors`, `icp`, `evidence`, `scale` and `refinement` |
| `constellations` | The course for sparse points, whose tuples are matched by `invariants` |
"""

from outvote.registration.result import Registration
from outvote.registration.verb import register

__all__ = ["Registration", "register"]
