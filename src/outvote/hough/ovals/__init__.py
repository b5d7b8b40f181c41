"""Circles and ellipses."""
