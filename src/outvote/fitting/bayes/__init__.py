"""This package holds the estimates that rest on a probability model.

`prior` describes an earlier estimate, and `updating` fits with it. `posterior` draws models, and `correction` estimates
the true points. The last two share one `likelihood`.
"""
