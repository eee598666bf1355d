"""Warning, once for each, of the peaks that are likely to pass the contracted one."""

from dataclasses import dataclass, field

import numpy as np

from ..registry import stored
from ..scoring.alerts import Alert
from ..units import HOUR_MS, to_iso
from .steps import Floats, Ints

_SAME_PEAK_MS = 2 * HOUR_MS  # Steps over the limit that lie so close belong to one peak.


@stored
@dataclass
class PeakWatch:
    # The steps that any forecast had over the limit.
    foreseen_ms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def inspect(self, issued_ms: int, times_ms: Ints, band_w: Floats, contracted_w: float) -> list[Alert]:
        """`band_w` is the power, the low and the high, by step."""
        known_ms, alerts = self.foreseen_ms[self.foreseen_ms >= issued_ms - _SAME_PEAK_MS], []
        over = np.flatnonzero(band_w[0] > contracted_w)
        self.foreseen_ms = np.union1d(known_ms, times_ms[over])
        apart = np.flatnonzero(np.diff(times_ms[over]) > _SAME_PEAK_MS) + 1
        for steps in filter(len, np.split(over, apart)):
            first_ms, last_ms = times_ms[steps[[0, -1]]].tolist()
            if not ((first_ms - _SAME_PEAK_MS <= known_ms) & (known_ms <= last_ms + _SAME_PEAK_MS)).any():
                top = steps[band_w[0, steps].argmax()]
                power_w, low_w, high_w = band_w[:, top]
                message = (
                    f"power is likely to pass the contracted {contracted_w:,.0f} W from {to_iso(first_ms)}, "
                    f"and to reach {power_w:,.0f} W ({low_w:,.0f} to {high_w:,.0f}) "
                    f"at {to_iso(int(times_ms[top]))}"
                )
                alerts.append(Alert(issued_ms, issued_ms, "peak_forecast", message))
        return alerts
