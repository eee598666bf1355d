"""Archives of single windows, as OpenDT keeps them: OpenDC's inputs, and our outputs in its columns."""

from .history import moments
from .writer import Archive, is_archived, write_archive

__all__ = ["Archive", "is_archived", "moments", "write_archive"]
