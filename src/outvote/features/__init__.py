"""From images to matches: detectors, matchers, and `match_images`, which runs them all."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
