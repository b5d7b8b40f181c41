"""This package holds cameras, rotations and their closed-form geometry. Nothing here deals with outliers."""

from outvote.geometry.cameras import Camera
from outvote.geometry.decompositions import focal_lengths, poses_of_essential, poses_of_homography
from outvote.geometry.triangulation import triangulate

__all__ = ["Camera", "focal_lengths", "poses_of_essential", "poses_of_homography", "triangulate"]
