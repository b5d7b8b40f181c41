"""Hough transforms that return objects: votes propose, and a refined fit and the test against chance decide."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
