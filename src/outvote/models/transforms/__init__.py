"""This package holds the maps between two sets of points that keep parallel lines parallel."""
