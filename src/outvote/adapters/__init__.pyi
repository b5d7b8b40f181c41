from . import colmap as colmap
