from .canvas import figure as figure
from .contests import comparison as comparison
from .contests import selection as selection
