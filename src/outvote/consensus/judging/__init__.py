"""How noisy the best model is, and whether it is real and determined."""
