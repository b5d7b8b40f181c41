"""This package holds the multiple-view geometry of uncalibrated images."""
