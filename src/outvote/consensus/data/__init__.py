"""The caller's rows are loaded for the search, and all of them are streamed past its result."""
