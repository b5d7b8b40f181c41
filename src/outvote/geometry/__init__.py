"""This package holds cameras, rotations and their closed-form geometry. Nothing here deals with outliers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
