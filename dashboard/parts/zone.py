"""The site's time zone for the page, which then needs no zone database that agrees with the server's."""

from typing import Any

from ...formats.parsing.times import zone_named
from ...models.site.zones import offset_steps
from ...models.units import DAY_MS

_MARGIN_MS = 40 * DAY_MS  # For forecasts, and scenarios that end late.


def zone_offsets(name: str, begin_ms: int, end_ms: int) -> dict[str, Any]:
    """`offsets` are pairs: a time, and the milliseconds by which the clocks are ahead of UTC from then on."""
    zone = zone_named(name)
    from_ms, offsets_ms = offset_steps(zone, max(begin_ms - _MARGIN_MS, 0), end_ms + _MARGIN_MS)
    return {"name": str(zone), "offsets": list(zip(from_ms.tolist(), offsets_ms.tolist(), strict=True))}
