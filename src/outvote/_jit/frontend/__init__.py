"""Numba translates kernels to LLVM IR here. That happens when a wheel is built, and in a source checkout."""
