"""The classical methods, which users ask for by name."""
