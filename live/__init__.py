"""A live site: its broker, its messages, and how they become Arrivals. Free of Beam."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
