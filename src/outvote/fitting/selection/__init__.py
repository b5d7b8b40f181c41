"""This package decides which kind of model the data call for (model selection).

The `candidates` are fitted with each other's help, and `choice` decides between them, by `gric` among other things.
"""

from outvote.fitting.selection.result import Candidate, Selection
from outvote.fitting.selection.verb import select

__all__ = ["Candidate", "Selection", "select"]
