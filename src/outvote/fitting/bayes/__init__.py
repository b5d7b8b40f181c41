"""Estimates that rest on a probability model: a `prior` and the fit that is `updating` it, draws from the `posterior`,
and the `correction` of the points. The last two share one `likelihood`.
"""
