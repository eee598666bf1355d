"""Means by the hour and the day of the week."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from ..registry import stored
from ..site.zones import to_wall_clock
from ..units import DAY_MS, HOUR_MS
from .steps import Floats, Ints, kept_an_hour

_KEPT_BY_THE_MEAN, _KEPT_BY_THE_PATTERN = kept_an_hour(7), kept_an_hour(28)
# From the widest to the narrowest, the days that a mean must rest on to count half: the hours around,
# the same hour of all days, that of like days, and that of the same day.
CAUTIOUS = 2.0, 8.0, 8.0, 8.0
DAILY = (0.05,)  # Only the time of day, and that from the first day on.
_NEARBY, _NEARNESS = np.arange(-2, 3), np.array([1, 2, 3, 2, 1]) / 9
_WEEKEND = (np.arange(7) >= 5).astype(int)


def hours_of_week(times_ms: Ints, zone: tzinfo) -> Floats:
    """Hours since Monday began on the site's clocks."""
    return (to_wall_clock(times_ms, zone) + 3 * DAY_MS) % (7 * DAY_MS) / HOUR_MS  # 1970 began on a Thursday.


@stored
@dataclass
class WeeklyPattern:
    """Weighted means of some series, and how each hour of the week departs from them.

    An hour that has been seen little follows the same hour of like days, that the same hour of all days,
    and that the hours around it.
    """

    overall: Floats  # Weighted sum, weight and count; by series.
    hourly: Floats  # The same, by hour of the week and series.

    @classmethod
    def empty(cls, series: int) -> "WeeklyPattern":
        return cls(np.zeros((3, series)), np.zeros((2, 168, series)))

    def add(self, hour: float, values: Floats, weights: Floats) -> None:
        """To be called every hour."""
        self.overall *= _KEPT_BY_THE_MEAN
        self.hourly *= _KEPT_BY_THE_PATTERN
        self.overall += [values * weights, weights, weights > 0]
        self.hourly[:, int(hour)] += [values * weights, weights]

    @property
    def mean(self) -> Floats:
        return self.overall[0] / np.maximum(self.overall[1], 1e-12)

    def at(self, hours: Floats, series: Ints, doubts: tuple[float, ...] = CAUTIOUS) -> Floats:
        usual_weight = np.maximum(self.overall[1], 1e-12) / np.maximum(self.overall[2], 1e-12)
        days = self.hourly.reshape(2, 7, 24, -1)
        kinds = np.stack([days[:, :5].sum(1), days[:, 5:].sum(1)], axis=1)
        all_days = kinds.sum(1)
        centre = all_days[0].sum(0) / np.maximum(all_days[1].sum(0), 1e-12)
        hour = (np.floor(hours).astype(int) + np.array([[0], [1]])) % 168
        day, hour = hour // 24, hour % 24
        nearby = (all_days[:, (hour[..., None] + _NEARBY) % 24, series[:, None]] * _NEARNESS).sum(-1)
        expected = centre[series]
        narrower = (
            all_days[:, hour, series],
            kinds[:, _WEEKEND[day], hour, series],
            days[:, day, hour, series],
        )
        for (total, weight), doubt in zip((nearby, *narrower), doubts, strict=False):
            doubt = doubt * usual_weight[series]
            expected = (total + doubt * expected) / (weight + doubt)
        return expected[0] + (expected[1] - expected[0]) * (hours % 1) + (self.mean - centre)[series]
