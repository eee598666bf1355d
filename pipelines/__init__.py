"""What a user runs. Each job is also a command of `shadowatt`."""

import lazy_loader

from ..transforms._runtime.import_warnings import hide_import_warnings

hide_import_warnings()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
