"""Nearest neighbours and connected components, for kernels and for Python.

| Module | Job |
|---|---|
| `distances` | Squared distances from one point to many, inside a kernel |
| `nearest` | The k nearest neighbours among a few thousand points of any dimension, by brute force |
| `kd_tree` | An approximate nearest neighbour for each of very many queries |
| `sweep` | The exact k nearest neighbours in the plane |
| `cloud_tree` | The exact k nearest neighbours in a cloud of any size |
| `voxels`, `normals` | A cloud's voxel grid, and its local planes |
| `cliques` | Which matches keep their distances, and cliques of them |
| `components` | Union-find inside a kernel, and the connected components of a list of edges |
| `graphs` | Hop counts and spanning trees of a small graph, given as a matrix |
"""
