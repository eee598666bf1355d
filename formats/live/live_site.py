"""`LiveSite` under its name in release 0.1."""

from ...live.intake.live_site import LiveSite

__all__ = ["LiveSite"]
