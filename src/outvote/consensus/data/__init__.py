"""The caller's rows: into a table for the search, and all of them past its result."""
