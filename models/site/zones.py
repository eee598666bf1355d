"""Time zones, and what a site's clocks show."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggestion
from ..units import DAY_MS, MINUTE_MS, to_datetime

Times = NDArray[np.int64]

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])([01]?\d)(?::?([0-5]\d))?", re.IGNORECASE)
QUARTER_MS = 15 * MINUTE_MS  # Every zone changes its clocks on a quarter of an hour.


def zone_named(name: str) -> tzinfo:
    name = name.strip()
    if name.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = {zone.lower(): zone for zone in sorted(available_timezones())}
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    raise InputError(f"--timezone: there is no time zone {name!r}; {suggestion(name, known.values())}")


def offset_steps(zone: tzinfo, begin_ms: int, end_ms: int) -> tuple[Times, Times]:
    """The zone's offset as a step function over a span: the times from which each holds, and the offsets."""

    def offsets_at(times_ms: Times) -> Times:
        offsets = [to_datetime(ms).astimezone(zone).utcoffset() for ms in times_ms.tolist()]
        return np.array(offsets, "timedelta64[ms]").astype(np.int64)

    days_ms = np.arange(begin_ms // DAY_MS, end_ms // DAY_MS + 2) * DAY_MS
    changing_ms = days_ms[:-1][np.diff(offsets_at(days_ms)) != 0]
    quarters_ms = changing_ms[:, None] + np.arange(QUARTER_MS, DAY_MS + 1, QUARTER_MS)
    times_ms = np.append(days_ms[0], quarters_ms)
    offsets_ms = offsets_at(times_ms)
    is_new = np.append(True, np.diff(offsets_ms) != 0)
    return times_ms[is_new], offsets_ms[is_new]


def to_wall_clock(times_ms: Times, zone: tzinfo) -> Times:
    if not len(times_ms):
        return times_ms
    from_ms, offsets_ms = offset_steps(zone, int(times_ms.min()), int(times_ms.max()))
    return times_ms + offsets_ms[np.searchsorted(from_ms, times_ms, side="right") - 1]
