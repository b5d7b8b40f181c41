"""Points, lines, planes and their like."""
