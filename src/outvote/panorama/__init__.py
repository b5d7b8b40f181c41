"""One picture from overlapping photos: links between pairs, joint alignment, a canvas, seams, and blending."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
