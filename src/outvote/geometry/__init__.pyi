from .cameras import Camera as Camera
from .decompositions import focal_lengths as focal_lengths
from .decompositions import poses_of_essential as poses_of_essential
from .decompositions import poses_of_homography as poses_of_homography
from .triangulation import triangulate as triangulate
