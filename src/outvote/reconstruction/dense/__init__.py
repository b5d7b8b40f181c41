"""From the sparse model to depth maps, a dense cloud and a mesh."""
