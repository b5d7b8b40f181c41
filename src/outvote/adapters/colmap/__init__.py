"""The geometric verification of a COLMAP database, in place of `pycolmap.verify_matches`."""

from outvote.adapters.colmap.verification import Verification, verify

__all__ = ["Verification", "verify"]
