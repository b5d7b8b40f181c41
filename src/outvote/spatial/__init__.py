"""Nearest neighbours and connected components, for kernels and for Python.

| Module | Job |
|---|---|
| `distances` | Squared distances from one point to many, inside a kernel |
| `nearest` | The k nearest neighbours among a few thousand points of any dimension, by brute force |
| `kd_tree` | An approximate nearest neighbour for each of very many queries |
| `sweep` | The exact k nearest neighbours in the plane |
| `components` | Union-find inside a kernel, and the connected components of a list of edges |
| `graphs` | Components, hop counts and spanning trees of a small graph, given as a matrix |
"""
