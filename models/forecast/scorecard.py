"""How the issued forecasts have done, at each whole hour of their horizon."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..registry import stored
from ..units import DAY_MS, HOUR_MS
from .site_power import Level
from .steps import STEPS_AN_HOUR, Floats, Ints

WARM_UP_MS = 2 * DAY_MS


@stored
@dataclass
class Scorecard:
    start_ms: int
    # For the warm-up and for the time since; by horizon: forecasts, their errors, persistence's, and hits.
    sums: Floats
    # The forecasts that are still due. By forecast and horizon: power, low, high and persistence.
    open_w: Floats
    issued_ms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    metered: bool = False

    @classmethod
    def begin(cls, start_ms: int, steps: int) -> "Scorecard":
        hours = steps // STEPS_AN_HOUR
        return cls(start_ms, np.zeros((2, hours, 4)), np.zeros((0, hours, 4)))

    def add(self, issued_ms: int, level: Level, power_w: Floats, low_w: Floats, high_w: Floats) -> None:
        columns = np.column_stack([power_w, low_w, high_w, np.full(len(power_w), level.read_w)])
        due = self.issued_ms + self.sums.shape[1] * HOUR_MS > issued_ms
        self.open_w = np.concatenate([self.open_w[due], [columns[STEPS_AN_HOUR - 1 :: STEPS_AN_HOUR]]])
        self.issued_ms = np.append(self.issued_ms[due], issued_ms)

    def settle(self, now_ms: int, level: Level) -> None:
        """Scores what falls due now. Once there is a meter, scores against the model no longer count."""
        if level.metered and not self.metered:
            self.metered, self.sums[:], self.open_w[:] = True, 0.0, np.nan
        hours, rest_ms = np.divmod(now_ms - self.issued_ms, HOUR_MS)
        rows = np.flatnonzero((rest_ms == 0) & (hours <= self.sums.shape[1]))
        if not (len(rows) and level.read_w > 0):
            return
        rows = rows[~np.isnan(self.open_w[rows, hours[rows] - 1, 3])]
        power_w, low_w, high_w, before_w = self.open_w[rows, hours[rows] - 1].T
        errors = abs(np.stack([power_w, before_w]) / level.read_w - 1)
        held = (low_w <= level.read_w) & (level.read_w <= high_w)
        warm = (self.issued_ms[rows] >= self.start_ms + WARM_UP_MS).astype(int)
        self.sums[warm, hours[rows] - 1] += np.column_stack([np.ones(len(rows)), *errors, held])

    def scores(self) -> dict[str, Any]:
        """A horizon shows the warm-up's forecasts until it has later ones."""
        scores = {}
        for hours, (early, later) in enumerate(self.sums.transpose(1, 0, 2).tolist(), 1):
            count, *sums = later if later[0] else early
            names = "mape", "mape_persistence", "coverage"
            scores[str(hours)] = {
                **{
                    name: 100 * total / count if count else None
                    for name, total in zip(names, sums, strict=True)
                },
                "forecasts": int(count),
                "warming_up": not later[0],
                "against": "meter" if self.metered else "model",
            }
        return scores
