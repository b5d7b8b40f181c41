"""Verification estimates the noise, and decides whether a model is real and determined."""
