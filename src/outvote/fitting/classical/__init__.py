"""This package holds the textbook tools: a `comparison` of named methods, `planning` formulas, and linear fits."""
