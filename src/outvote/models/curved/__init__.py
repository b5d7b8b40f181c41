"""This package holds the curved models, such as circles, spheres, cylinders and conics."""
