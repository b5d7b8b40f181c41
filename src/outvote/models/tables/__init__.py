"""This package holds the regressions, in which only the response is noisy."""
