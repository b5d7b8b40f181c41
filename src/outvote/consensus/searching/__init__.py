"""Finding the best model."""
