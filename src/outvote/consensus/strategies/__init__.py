"""Strategies replace the search alone. Loading, verification and the result stay the same."""
