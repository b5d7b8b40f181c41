"""Lines and segments, and the spaces in which points vote for them."""
