"""This package holds the models of calibrated cameras: absolute pose, relative pose and pure rotation."""
