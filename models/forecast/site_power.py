"""The site's power at an instant, as it was known then."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from ..metering.recorded_block import RecordedBlock
from ..registry import stored
from ..simulator.layout import NEVER
from ..units import HOUR_MS
from ..windowing.time_grid import TimeGrid
from .known_jobs import Records
from .steps import STEP_MS

_SAMPLE = np.dtype([("time_ms", "i8"), ("model_w", "f8"), ("facility_w", "f8")])
_READING = np.dtype([("time_ms", "i8"), ("power_w", "f8"), ("model_w", "f8")])


class Level(NamedTuple):
    latest_w: float  # A fresh reading that is trusted, or else `steady_w`.
    steady_w: float  # The model, moved by its usual gap to the meter: it has no noise and no lag.
    read_w: float  # What forecasts are scored against. NaN while the meter is silent.
    metered: bool  # Until there is a reading, the model stands in for the meter.
    pue: float


@stored
@dataclass
class SitePower:
    """The samples and readings of the latest block, and those that later instants will need."""

    samples: Annotated[Records, _SAMPLE] = field(default_factory=lambda: np.zeros(0, _SAMPLE))
    readings: Annotated[Records, _READING] = field(default_factory=lambda: np.zeros(0, _READING))
    trusted: Annotated[Records, _READING] = field(default_factory=lambda: np.zeros(0, _READING))
    first_load_ms: int = NEVER

    def add(self, block: RecordedBlock) -> None:
        for loads in filter(len, (block.span.loads, block.span.gpu_loads)):
            self.first_load_ms = min(self.first_load_ms, loads["time_ms"][0].as_py())
        given = block.samples
        samples = np.rec.fromarrays(
            [given["timestamp"], given["power_model"], given["facility_power"]], _SAMPLE
        )
        given, unmetered_w = block.readings, block.readings["power_unmetered"]
        columns = given["timestamp"], given["actual_power"] + unmetered_w, given["power_model"] + unmetered_w
        readings = np.rec.fromarrays(columns, _READING)
        usable = (given["actual_power"] > 0) & ~given["withheld"] & ~given["stuck"]
        self.samples = np.concatenate([self.samples, samples], dtype=_SAMPLE)
        self.readings = np.concatenate([self.readings, readings[usable]], dtype=_READING)
        self.trusted = np.concatenate([self.trusted, readings[usable & given["trusted"]]], dtype=_READING)

    def forget_past(self) -> None:
        self.samples, self.readings = self.samples[-1:].copy(), self.readings[-1:].copy()
        self.trusted = _last_hour(self.trusted).copy()

    def at(self, now_ms: int, time_grid: TimeGrid) -> Level | None:
        """None before the first sample."""
        # A measured load holds back within its window, so the model there has seen what came later.
        known_ms = time_grid.edge_at_or_before(now_ms) if self.first_load_ms <= now_ms else now_ms
        samples, trusted = _up_to(self.samples, known_ms), _up_to(self.trusted, known_ms)
        readings = _up_to(self.readings, now_ms)
        if not len(samples):
            return None
        _, model_w, facility_w = samples[-1].item()
        trusted = _last_hour(trusted)
        gap_w = float(np.median(trusted["power_w"] - trusted["model_w"])) if len(trusted) else 0.0
        steady_w = max(model_w + gap_w, 0.0)
        return Level(
            _fresh(trusted, now_ms - STEP_MS, steady_w),
            steady_w,
            _fresh(readings, now_ms - HOUR_MS, np.nan) if len(readings) else model_w,
            len(readings) > 0,
            facility_w / model_w if facility_w > 0 and model_w > 0 else 1.0,
        )


def _up_to(rows: Records, time_ms: int) -> Records:
    return rows[: np.searchsorted(rows["time_ms"], time_ms, side="right")]


def _last_hour(rows: Records) -> Records:
    return rows[len(_up_to(rows, rows["time_ms"][-1] - HOUR_MS)) :] if len(rows) else rows


def _fresh(rows: Records, after_ms: int, otherwise_w: float) -> float:
    return float(rows["power_w"][-1]) if len(rows) and rows["time_ms"][-1] > after_ms else otherwise_w
