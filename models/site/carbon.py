"""The carbon intensity of a grid over time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..codec import stored
from ..units import HOUR_MS

LONGEST_HOLD_MS = 3 * HOUR_MS


@stored
@dataclass(frozen=True, eq=False)
class CarbonTrace:
    """A step function. The first value also holds before it, and the last one ever after."""

    times_ms: NDArray[np.int64]  # Sorted.
    grams_per_kwh: NDArray[np.float64]

    @classmethod
    def constant(cls, grams_per_kwh: float) -> "CarbonTrace":
        return cls(np.zeros(1, np.int64), np.array([grams_per_kwh], np.float64))

    def just_before(self, times_ms: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.grams_per_kwh[np.maximum(np.searchsorted(self.times_ms, times_ms) - 1, 0)]

    def changes(self, begin_ms: int, end_ms: int) -> NDArray[np.int64]:
        """The times in (begin, end] at which a new value starts."""
        first, last = np.searchsorted(self.times_ms, [begin_ms, end_ms], side="right")
        return self.times_ms[first:last]

    def covered_ms(self, begin_ms: int, end_ms: int) -> int:
        """How much of a span lies within the trace, and in none of its holes."""
        holes_ms = sum(last_ms - first_ms for first_ms, last_ms in self.holes(begin_ms, end_ms))
        return self.spanned_ms(begin_ms, end_ms) - holes_ms

    def spanned_ms(self, begin_ms: int, end_ms: int) -> int:
        """How much of a span lies between the trace's ends. Its last value covers one more step."""
        if len(self.times_ms) == 1:
            return max(0, end_ms - max(begin_ms, int(self.times_ms[0])))
        last_ms = 2 * int(self.times_ms[-1]) - int(self.times_ms[-2])
        last_ms = min(last_ms, int(self.times_ms[-1]) + self._longest_step_ms)
        return max(0, min(end_ms, last_ms) - max(begin_ms, int(self.times_ms[0])))

    def holes(self, begin_ms: int, end_ms: int) -> list[tuple[int, int]]:
        """The parts of a span, within the trace, for which it lacks several of its usual steps."""
        holes_ms = self._holes_ms.clip(begin_ms, end_ms).tolist()
        return [(first_ms, last_ms) for first_ms, last_ms in holes_ms if first_ms < last_ms]

    @cached_property
    def _usual_step_ms(self) -> int:
        return int(np.quantile(np.diff(self.times_ms), 0.5, method="lower")) if len(self.times_ms) > 1 else 0

    @property
    def _longest_step_ms(self) -> int:
        return max(3 * self._usual_step_ms, LONGEST_HOLD_MS)

    @cached_property
    def _holes_ms(self) -> NDArray[np.int64]:
        rows = np.flatnonzero(np.diff(self.times_ms) > self._longest_step_ms)
        return np.column_stack([self.times_ms[rows] + self._usual_step_ms, self.times_ms[rows + 1]])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CarbonTrace)
            and np.array_equal(self.times_ms, other.times_ms)
            and np.array_equal(self.grams_per_kwh, other.grams_per_kwh)
        )
