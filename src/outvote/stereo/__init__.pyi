from .dense import depth as depth
from .dense import parallax as parallax
from .matching import disparity as disparity
from .rectification import Rectification as Rectification
