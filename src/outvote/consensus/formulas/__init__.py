"""A family's arithmetic becomes formulas, which the engine calls by address."""
