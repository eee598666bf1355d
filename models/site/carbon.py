"""The carbon intensity of a grid over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..codec import stored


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
        """How much of a span lies within the trace. Its last value covers one more step."""
        if len(self.times_ms) == 1:
            return max(0, end_ms - max(begin_ms, int(self.times_ms[0])))
        last_ms = 2 * int(self.times_ms[-1]) - int(self.times_ms[-2])
        return max(0, min(end_ms, last_ms) - max(begin_ms, int(self.times_ms[0])))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CarbonTrace)
            and np.array_equal(self.times_ms, other.times_ms)
            and np.array_equal(self.grams_per_kwh, other.grams_per_kwh)
        )
