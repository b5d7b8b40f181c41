"""This package finds all of the library's kernels and formulas, and compiles them for a wheel."""
