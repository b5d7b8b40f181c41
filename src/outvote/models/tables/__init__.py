"""Regressions, in which only the response is noisy."""
