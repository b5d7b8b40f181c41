"""The numerics of mapping: triangulation and bundle adjustment, on plain arrays."""
