"""The site's time zone for the page, which then needs no zone database that agrees with the server's."""

from bisect import bisect_left
from typing import Any

from ...formats.parsing.times import zone_named
from ...models.units import DAY_MS, MINUTE_MS, SECOND_MS, to_datetime

_MARGIN_MS = 40 * DAY_MS  # For forecasts, and scenarios that end late.


def zone_offsets(name: str, begin_ms: int, end_ms: int) -> dict[str, Any]:
    """`offsets` are pairs: a time, and the milliseconds by which the clocks are ahead of UTC from then on."""
    zone = zone_named(name)

    def offset_ms(time_ms: int) -> int:
        offset = to_datetime(time_ms).astimezone(zone).utcoffset()
        return round(offset.total_seconds() * SECOND_MS) if offset else 0

    first_ms = max(begin_ms - _MARGIN_MS, 0) // DAY_MS * DAY_MS
    offsets = [(first_ms, offset_ms(first_ms))]
    for day_ms in range(first_ms, end_ms + _MARGIN_MS, DAY_MS):
        if (after_ms := offset_ms(day_ms + DAY_MS)) != offsets[-1][1]:
            minutes_ms = range(day_ms, day_ms + DAY_MS + 1, MINUTE_MS)
            change = bisect_left(minutes_ms, True, key=lambda time_ms: offset_ms(time_ms) == after_ms)
            offsets.append((minutes_ms[change], after_ms))
    return {"name": str(zone), "offsets": offsets}
