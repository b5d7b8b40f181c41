"""The model's frame: which way is up and, with GPS or control points, its scale and its place on the Earth."""
