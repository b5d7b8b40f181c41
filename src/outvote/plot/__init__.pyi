from .canvas import figure as figure
from .contests import comparison as comparison
from .contests import selection as selection
from .fits import fit as fit
from .fits import overview as overview
from .fits import residuals as residuals
from .outlines import model as model
