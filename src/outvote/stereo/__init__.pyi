from .dense import depth as depth
from .dense import parallax as parallax
from .matching import disparity as disparity
from .matching import match_edges as match_edges
from .photos import depth_from_photos as depth_from_photos
from .rectification import Rectification as Rectification
from .result import DepthMap as DepthMap
