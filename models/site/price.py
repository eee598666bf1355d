"""The price of electricity over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..codec import stored
from ..units import DAY_MS
from .zones import Times, offset_steps, to_wall_clock, zone_named

Prices = NDArray[np.float64]


@stored
@dataclass(frozen=True, eq=False)
class PriceTrace:
    """A step function, which is NaN before its first time and wherever there is no price.

    With a `zone` it is a time-of-use tariff: the times count from midnight on that zone's clocks, and the
    prices are by month, day of the week (from Monday) and time.
    """

    times_ms: Times  # Sorted.
    per_kwh: Prices
    currency: str | None = None
    zone: str | None = None

    @classmethod
    def constant(cls, per_kwh: float, currency: str | None = None) -> "PriceTrace":
        return cls(np.zeros(1, np.int64), np.array([per_kwh], np.float64), currency)

    def just_before(self, times_ms: Times) -> Prices:
        if self.zone is None:
            steps = np.searchsorted(self.times_ms, times_ms) - 1
            return np.where(steps < 0, np.nan, self.per_kwh[steps])
        days, clock_ms = np.divmod(to_wall_clock(np.asarray(times_ms) - 1, zone_named(self.zone)), DAY_MS)
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        weekdays = (days + 3) % 7  # 1970 began on a Thursday.
        return self.per_kwh[months, weekdays, np.searchsorted(self.times_ms, clock_ms, side="right") - 1]

    def changes(self, begin_ms: int, end_ms: int) -> Times:
        """The times in (begin, end] at which a new price starts, for as long as a run may last."""
        if self.zone is None:
            first, last = np.searchsorted(self.times_ms, [begin_ms, end_ms], side="right")
            return self.times_ms[first:last]
        end_ms = min(end_ms, begin_ms + limits.MAX_SPAN_MS)
        jumps_ms, offsets_ms = offset_steps(zone_named(self.zone), begin_ms, end_ms)
        clocks_ms = np.arange(begin_ms // DAY_MS - 1, end_ms // DAY_MS + 2)[:, None] * DAY_MS + self.times_ms
        times_ms = np.union1d(jumps_ms, clocks_ms.reshape(-1, 1) - np.unique(offsets_ms))
        times_ms = times_ms[(times_ms > begin_ms) & (times_ms <= end_ms)]
        before, after = self.just_before(times_ms), self.just_before(times_ms + 1)
        return times_ms[(before != after) & ~(np.isnan(before) & np.isnan(after))]

    def holes(self, begin_ms: int, end_ms: int) -> list[tuple[int, int]]:
        """The parts of a span that have no price."""
        edges_ms = np.union1d([begin_ms, end_ms], self.changes(begin_ms, end_ms))
        lacking = np.isnan(self.just_before(edges_ms[1:]))
        bounds_ms = edges_ms[np.diff(lacking, prepend=False, append=False)].tolist()
        return list(zip(bounds_ms[::2], bounds_ms[1::2], strict=True))

    def covered_ms(self, begin_ms: int, end_ms: int) -> int:
        return end_ms - begin_ms - sum(last - first for first, last in self.holes(begin_ms, end_ms))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PriceTrace)
            and (self.currency, self.zone) == (other.currency, other.zone)
            and np.array_equal(self.times_ms, other.times_ms)
            and np.array_equal(self.per_kwh, other.per_kwh, equal_nan=True)
        )
