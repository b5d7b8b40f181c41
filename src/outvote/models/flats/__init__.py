"""This package holds the affine subspaces (flats): points, lines, planes and hyperplanes."""
