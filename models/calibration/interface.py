"""A method of calibration: what it is given for a block of windows, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from ..inputs.tables import rows_between
from ..jit import Array
from ..simulator.hardware.curves import Curves
from ..simulator.power.integration import PowerSeries
from ..simulator.power.playback import Accumulator
from ..simulator.simulation import Simulation
from ..simulator.trace import Trace
from ..site.site import Site
from ..windowing.time_grid import TimeGrid
from ..windowing.windows import Span


@dataclass(frozen=True)
class Block:
    """Consecutive windows with their meter rows."""

    begin_ms: int
    ends_ms: Array  # Of each window.
    times_ms: Array
    power_w: Array  # NaN in a row that only starts an interval.
    averaged: Array

    @classmethod
    def of(cls, readings: pa.Table, time_grid: TimeGrid, begin_ms: int, end_ms: int) -> "Block":
        rows = rows_between(readings, "time_ms", begin_ms + 1, end_ms + 1)
        columns = (np.array(rows[name].to_numpy()) for name in ("time_ms", "power_w", "averaged"))
        return cls(begin_ms, time_grid.window_ends(begin_ms, end_ms), *columns)

    @cached_property
    def bounds(self) -> Array:
        """Window i has the rows from bounds[i] to bounds[i + 1]."""
        return np.searchsorted(self.times_ms, np.concatenate([[self.begin_ms], self.ends_ms]), side="right")

    def window_index(self, times_ms: Array) -> Array:
        return np.searchsorted(self.ends_ms, times_ms)

    def metered(self, meter: Accumulator, series: PowerSeries) -> Array:
        """What the meter would have read of a series's power, at each row."""
        power_w, energy_j = series.power_w.sum(1, keepdims=True), series.energy_j.sum(1, keepdims=True)
        return meter.as_metered(series.marks_ms, power_w, energy_j, self.times_ms, self.averaged)[:, 0]


@dataclass(frozen=True)
class Calibration:
    """The outcome of one window's readings. It is in force from that window's end."""

    end_ms: int
    calibrated_property: str
    best_value: float | None
    best_mape: float
    topology: str | None  # JSON, or None where nothing changed.


@dataclass(frozen=True)
class CalibrationResult:
    curves: Curves  # Each row was learned from readings up to its `from_ms` alone.
    calibrations: list[Calibration] = field(default_factory=list)
    residuals: Array = None  # RESIDUALS at the beginning of each window, for the meter correction.


class PlayedBlock(NamedTuple):
    trace: Trace
    block: Block
    result: CalibrationResult
    uncalibrated: PowerSeries | None  # Of the topology as given. None where that is the model.


class Method(Protocol):
    """A stored dataclass that drives the baseline's simulation, and learns from the meter as it goes."""

    def block_end(self, simulation: Simulation, span: Span) -> int:
        """The latest edge up to which windows may be scheduled at once."""
        ...

    def play(self, simulation: Simulation, span: Span, until_ms: int) -> Iterator[PlayedBlock]:
        """Schedules up to an edge, in one or more parts. Each is recorded before the next is asked for."""
        ...

    def change_site(self, simulation: Simulation, site: Site) -> "Method":
        """Gives the simulation new hardware, and returns the method that goes on with it."""
        ...

    def in_force(self, simulation: Simulation) -> Curves: ...

    def topology(self) -> str | None:
        """The calibrated topology as JSON, or None while it is the configured one."""
        ...
