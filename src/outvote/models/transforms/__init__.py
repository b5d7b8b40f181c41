"""Maps between two sets of points that keep lines parallel."""
