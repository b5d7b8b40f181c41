"""The geometry of uncalibrated images."""
