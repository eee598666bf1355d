"""`StopRequest` under its name in release 0.1."""

from ..run.status import StopRequest

__all__ = ["StopRequest"]
