"""A family with limits is refined by an active set.

Its `step` holds a number that has run into its limit, so that the others find their optimum for it.
"""

# Within this share of a limit, a number is as good as on it, and yet free.
JUST_INSIDE = 1e-7
