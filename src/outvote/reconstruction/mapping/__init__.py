"""From links to cameras and a sparse cloud, one view at a time."""
