"""The steps of the twin's pipeline, for use in any Beam pipeline."""

import lazy_loader

from ._runtime.import_warnings import hide_import_warnings

hide_import_warnings()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
