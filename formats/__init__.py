"""Files: the readers of workloads, meters and grids, the run folder, and OpenDC archives."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
