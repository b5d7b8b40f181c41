"""Circles, spheres, cylinders and conics."""
