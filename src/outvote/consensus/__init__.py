"""The engine. It knows no geometry. Other layers import `contract`, which a model fulfils, and `estimator` alone."""
