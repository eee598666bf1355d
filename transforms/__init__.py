"""The steps of the twin's pipeline, for use in any Beam pipeline."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
