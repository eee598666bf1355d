"""The building around the hosts: what it draws in all, with cooling and losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..codec import stored
from .zones import Times

Floats = NDArray[np.float64]


@stored
@dataclass(frozen=True, eq=False)
class Plant:
    """From each time on, the facility draws `fixed_w + factor * IT watts`. NaN is where that is not known.

    A step rests on the readings and the weather up to its time alone. The first also holds before it.
    """

    from_ms: Times
    fixed_w: Floats
    factor: Floats
    pue: Floats  # The same as one ratio, at the IT power that was last seen.

    @classmethod
    def of_pue(cls, pue: float | None) -> "Plant":
        factor = np.array([pue or np.nan])
        return cls(np.zeros(1, np.int64), 0 * factor, factor, factor)

    @classmethod
    def joined(cls, plants: Sequence["Plant"]) -> "Plant":
        """Of consecutive blocks."""
        return cls(*map(np.concatenate, zip(*(vars(plant).values() for plant in plants), strict=True)))

    def just_before(self, times_ms: Times) -> "Plant":
        """The step that leads up to each time."""
        steps = np.maximum(np.searchsorted(self.from_ms, times_ms) - 1, 0)
        return Plant(*(values[steps] for values in vars(self).values()))

    def changes(self, begin_ms: int, end_ms: int) -> Times:
        return self.from_ms[(self.from_ms > begin_ms) & (self.from_ms <= end_ms)]

    def draws(self, times_ms: Times, it: Floats, seconds: Floats | float = 1.0) -> Floats:
        """The facility's watts for IT watts just before each time, or its joules for those of `seconds`."""
        steps = self.just_before(times_ms)
        return np.maximum(steps.fixed_w * seconds + steps.factor * it, it)
