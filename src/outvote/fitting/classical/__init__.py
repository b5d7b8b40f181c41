"""The textbook tools: `methods` by name and their `comparison`, `planning` formulas, and linear fits."""
