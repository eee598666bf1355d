"""The run folder: its tables, journal, snapshots and summary."""

from .reader import Run

__all__ = ["Run"]
