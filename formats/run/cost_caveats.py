"""What a reader of the summary must know about its cost and its facility energy."""

from collections.abc import Iterator

from ..parsing.findings import counted
from .figures import Figures


def notes(summary: Figures) -> Iterator[str]:
    if summary["cost"] is not None and summary["facility_kwh"] is None:
        yield "the cost leaves out cooling and losses; give --pue or --facility-power to count them"


def warnings(figures: Figures) -> Iterator[str]:
    """For the site, or for a scenario."""
    if ignored := (figures.get("facility") or {}).get("ignored"):
        yield (
            f"{counted(ignored, 'reading')} of the facility lay far below IT power or over ten times "
            "above it, and taught nothing; its meter must include the hosts, and state its unit"
        )
    if hours := figures["unpriced_hours"]:
        yield (
            f"there is no price for {hours:,.4g} h of the run ({1 - figures['price_coverage']:.1%}), and the "
            "cost leaves that time out"
        )
    if (coverage := figures["facility_coverage"]) and coverage < 0.98:
        yield (
            f"cooling and losses are known for {coverage:.0%} of the run, and count as none before the "
            "facility's first reading; give --pue for that time"
        )
