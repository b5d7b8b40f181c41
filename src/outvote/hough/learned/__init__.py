"""Objects learned from examples."""
