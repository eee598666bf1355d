"""The lines of the page's charts: a stretch of a run, averaged down to about as many points as fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..formats.run.reader import Run
from ..models.outputs import results
from ..models.units import DAY_MS, HOUR_MS, MINUTE_MS
from .columns import Period, Times, Values, bucket_means, packed, read_columns, site_power

OPENING_POINTS = 1_100  # About one for each pixel of a wide chart.

_ROUND_STEPS_MS = [n * MINUTE_MS for n in (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240)]
_ERROR_THINNING = 5  # Errors are noisy, and read better over longer steps.
# A reading is drawn as a mark where it is off by this factor, unless over this share of the readings are.
_ABSURD_FACTOR, _ABSURD_SHARE = 2.0, 0.05


@dataclass
class Lines:
    """Lines that share a time axis. Its steps count from `start_ms` and are multiples of `unit_ms`."""

    start_ms: int
    unit_ms: int
    lines: dict[str, tuple[Times, Values]] = field(default_factory=dict)

    def add(self, times_ms: Times, **lines: Values) -> None:
        self.lines |= {
            name: (times_ms, values) for name, values in lines.items() if not np.isnan(values).all()
        }

    def reduced(self, points: int) -> dict[str, Any]:
        """Point i is the mean over the step that ends at `first_ms + i * step_ms`, as base64 of float32."""
        begin_ms = min((int(times_ms[0]) for times_ms, _ in self.lines.values()), default=self.start_ms) - 1
        end_ms = max((int(times_ms[-1]) for times_ms, _ in self.lines.values()), default=self.start_ms)
        step_ms = self._step_ms((end_ms - begin_ms) / points)
        edges_ms = np.arange(begin_ms - (begin_ms - self.start_ms) % step_ms, end_ms + step_ms, step_ms)
        values = {
            name: bucket_means(values, np.searchsorted(times_ms, edges_ms, side="right"))
            for name, (times_ms, values) in self.lines.items()
        }
        return {
            "first_ms": int(edges_ms[1]),
            "step_ms": step_ms,
            "unit_ms": self.unit_ms,
            "values": {name: packed(means) for name, means in values.items()},
        }

    def _step_ms(self, least_ms: float) -> int:
        if least_ms > _ROUND_STEPS_MS[-1]:  # A few points a day would draw the daily cycle as a solid band.
            least_ms = np.ceil(least_ms / DAY_MS) * DAY_MS
        units = int(np.ceil(least_ms / self.unit_ms))
        round_ms = (ms for ms in _ROUND_STEPS_MS if least_ms <= ms <= 2 * least_ms and ms % self.unit_ms == 0)
        return next(round_ms, units * self.unit_ms) if units > 1 else self.unit_ms


@dataclass(frozen=True)
class Series:
    site: Lines  # W, gCO2/kWh, g/h, money an hour and a kWh, and numbers of tasks.
    errors: Lines  # Percent.
    scenarios: Lines  # W, by folder within the run.

    @classmethod
    def of_power(cls, run: Run, period: Period) -> "Series":
        """The samples and the readings alone."""
        spec, totals = run.settings.twin_spec(), run.document(results.SIMULATOR_TOTALS)
        start_ms = totals["start_ms"] if totals else 0
        series = cls(*(Lines(start_ms, ms) for ms in (spec.sample_ms, spec.window_ms, spec.sample_ms)))
        series._add_readings(run, period, spec.calibration != "off")
        series._add_samples(run, period, spec.calibration != "off")
        return series

    @classmethod
    def read(cls, run: Run, period: Period) -> "Series":
        series = cls.of_power(run, period)
        times_ms, tasks = read_columns(run, results.SERVICE, ["tasks_active", "tasks_pending"], period)
        series.site.add(times_ms, running=tasks[0], queued=tasks[1])
        for folder in run.branch_folders:
            times_ms, (power_w,) = read_columns(run.branch(folder), results.SAMPLES, ["power_draw"], period)
            series.scenarios.add(times_ms, **{folder: power_w})
        return series

    def reduced(self, points: int) -> dict[str, Any]:
        return {
            "site": self.site.reduced(points),
            "errors": self.errors.reduced(max(points // _ERROR_THINNING, 1)),
            "scenarios": self.scenarios.reduced(points),
        }

    def _add_samples(self, run: Run, period: Period, calibrated: bool) -> None:
        columns = {
            "predicted": "power_draw",
            "low": "power_low",
            "high": "power_high",
            "intensity": "carbon_intensity",
            "emission": "carbon_emission",
            "gpu": "gpu_power",
            "facility": "facility_power",
            "price": "price",
            "cost": "cost",
        }
        columns |= {"uncalibrated": "power_uncalibrated"} if calibrated else {}
        columns |= {"model": "power_model"} if "measured" in self.site.lines else {}
        times_ms, values = read_columns(run, results.SAMPLES, list(columns.values()), period)
        lines = dict(zip(columns, values, strict=True))
        lines |= {name: lines[name] * (HOUR_MS / self.site.unit_ms) for name in ("emission", "cost")}
        if not (lines["gpu"] > 0).any():
            del lines["gpu"]
        self.site.add(times_ms, **lines)

    def _add_readings(self, run: Run, period: Period, calibrated: bool) -> None:
        columns = {"model": "power_model", "twin": "simulated_power"}
        columns |= {"uncalibrated": "power_uncalibrated"} if calibrated else {}
        times_ms, (actual_w, unmetered_w, stuck, *predictions_w) = read_columns(
            run,
            results.COMPARED_READINGS,
            ["actual_power", "power_unmetered", "stuck", *columns.values()],
            period,
        )
        measured_w, absurd = site_power(actual_w, unmetered_w), _is_absurd(actual_w, predictions_w[0])
        self.site.add(times_ms, measured=np.where(absurd, np.nan, measured_w))
        self.site.add(times_ms[absurd], absurd=measured_w[absurd])
        scored_w = np.where((actual_w > 0) & (stuck != 1) & ~absurd, actual_w, np.nan)
        for name, predicted_w in zip(columns, predictions_w, strict=True):
            self.errors.add(times_ms, **{name: 100 * np.abs(predicted_w / scored_w - 1)})


def _is_absurd(actual_w: Values, model_w: Values) -> NDArray[np.bool_]:
    """Readings so far outside all that the model gives that a line through them would flatten the rest."""
    known = np.flatnonzero((actual_w > 0) & (model_w > 0))
    if not len(known):
        return np.zeros(len(actual_w), bool)
    some = known[:: len(known) // 1000 + 1]
    scale = np.median(actual_w[some] / model_w[some])  # A topology may be far off.
    least_w, most_w = scale * model_w[known].min(), scale * model_w[known].max()
    absurd = (actual_w < least_w / _ABSURD_FACTOR) | (actual_w > most_w * _ABSURD_FACTOR)
    return absurd & (absurd.sum() <= max(_ABSURD_SHARE * len(actual_w), 1))
