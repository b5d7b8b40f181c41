"""This package holds the fitting functions that users call, and their results."""
