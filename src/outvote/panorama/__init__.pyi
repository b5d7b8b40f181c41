from .stitching import Panorama as Panorama
from .stitching import stitch as stitch
