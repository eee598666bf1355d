"""What a calibrator is given for a block of windows, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..inputs.tables import rows_between
from ..jit import Array
from ..simulator.hardware.curves import Curves
from ..simulator.power.integration import Bill
from ..simulator.power.playback import Accumulator
from ..windowing.time_grid import Cadence


@dataclass(frozen=True)
class Block:
    """Consecutive windows with their meter rows."""

    begin_ms: int
    ends_ms: Array  # Of each window.
    times_ms: Array
    power_w: Array  # NaN in a row that only starts an interval.
    averaged: Array

    @classmethod
    def of(cls, readings: pa.Table, cadence: Cadence, begin_ms: int, end_ms: int) -> "Block":
        rows = rows_between(readings, "time_ms", begin_ms + 1, end_ms + 1)
        columns = (np.array(rows[name].to_numpy()) for name in ("time_ms", "power_w", "averaged"))
        return cls(begin_ms, cadence.window_ends(begin_ms, end_ms), *columns)

    @cached_property
    def bounds(self) -> Array:
        """Window i has the rows from bounds[i] to bounds[i + 1]."""
        return np.searchsorted(self.times_ms, np.concatenate([[self.begin_ms], self.ends_ms]), side="right")

    def window_index(self, times_ms: Array) -> Array:
        return np.searchsorted(self.ends_ms, times_ms)

    def metered(self, meter: Accumulator, bill: Bill) -> Array:
        """What the meter would have read of a bill's power, at each row."""
        power_w, energy_j = bill.power_w.sum(1, keepdims=True), bill.energy_j.sum(1, keepdims=True)
        return meter.as_metered(bill.marks_ms, power_w, energy_j, self.times_ms, self.averaged)[:, 0]


@dataclass(frozen=True)
class Calibration:
    """The outcome of one window's readings. It is in force from that window's end."""

    end_ms: int
    calibrated_property: str
    best_value: float | None
    best_mape: float
    topology: str | None  # JSON, or None where nothing changed.


@dataclass(frozen=True)
class Lesson:
    curves: Curves  # Each row was learned from readings up to its `from_ms` alone.
    calibrations: list[Calibration] = field(default_factory=list)
    residuals: Array = None  # RESIDUALS at the beginning of each window, for the meter correction.
