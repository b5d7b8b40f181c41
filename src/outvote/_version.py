"""The version stands here alone. The build reads it, and the cache's keys hold it."""

VERSION = "0.1.0"
