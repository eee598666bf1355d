"""Noticing that the meter no longer behaves as the workload explains."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..codec import stored, stored_as
from ..units import DAY_MS, MINUTE_MS

SHIFT = 0.05  # A shift is a gap between meter and model of at least this share,
SHIFT_TYPICAL = 3.0  # and of at least this many times the typical gap,
SHIFT_MS = 15 * MINUTE_MS  # to one side for this long,
SHIFT_READINGS = 3  # and over this many readings.
SILENT_MS = 15 * MINUTE_MS  # A meter is silent after this long,
SILENT_INTERVALS = 4  # and after this many of its usual intervals.
_TYPICAL_MS = DAY_MS


@stored
@dataclass(frozen=True)
class Alert:
    begin_ms: int
    end_ms: int  # When the evidence was complete. Rows never change, so this is not when it stopped.
    kind: str
    message: str
    node: str | None = None


@stored_as("Watch")
@dataclass
class AlertDetector:
    last_ms: int | None = None
    interval_ms: float | None = None
    silent: bool = False
    spiking: bool = False
    watched_ms: int = 0  # Time covered by trusted readings.
    typical_gap: float = 0.0
    # The present run of readings that lie far to one side of the model.
    side: int = 0
    side_since_ms: int = 0
    side_readings: int = 0
    side_sum: float = 0.0
    shifted: bool = False

    def inspect(self, readings: dict[str, Any], until_ms: int) -> list[Alert]:
        alerts: list[Alert] = []
        names = ("timestamp", "actual_power", "power_model", "trusted", "withheld")
        for time_ms, actual_w, model_w, trusted, withheld in zip(
            *(readings[n].tolist() for n in names), strict=True
        ):
            if time_ms - (self.last_ms or time_ms) > SILENT_MS:
                alerts += self._silence(time_ms - 1)
            covered_ms = self._note_reading(time_ms)
            if withheld:  # An alert of its own says why.
                continue
            gap = actual_w / max(model_w, 1.0) - 1
            if not trusted and not self.spiking and (self.watched_ms or actual_w <= 0):
                message = f"the meter read {actual_w:,.0f} W where the model gives {model_w:,.0f} W"
                alerts.append(Alert(time_ms, time_ms, "spike", message))
            self.spiking = not trusted
            # A lone spike neither starts a shift nor ends one, but doubted readings may turn out to be one.
            if trusted or (actual_w > 0 and self.side * gap >= 0):
                alerts += self._shift(time_ms, gap)
            if trusted:
                self._learn_typical(gap, covered_ms)
        return [*alerts, *self._silence(until_ms)]

    def _note_reading(self, time_ms: int) -> int:
        elapsed_ms = time_ms - (self.last_ms or time_ms)
        if elapsed_ms:
            usual_ms = self.interval_ms or elapsed_ms
            self.interval_ms = usual_ms + (min(elapsed_ms, 4 * usual_ms) - usual_ms) / 10
        self.last_ms, self.silent = time_ms, False
        return max(min(elapsed_ms, SHIFT_MS), 1)

    def _silence(self, now_ms: int) -> Iterator[Alert]:
        if self.last_ms is not None and self.interval_ms and not self.silent:
            patience_ms = int(max(SILENT_MS, SILENT_INTERVALS * self.interval_ms))
            if now_ms >= self.last_ms + patience_ms:
                self.silent = True
                message = f"the meter has sent nothing for {patience_ms / MINUTE_MS:.0f} minutes"
                yield Alert(self.last_ms, self.last_ms + patience_ms, "meter_silent", message)

    def _shift(self, time_ms: int, gap: float) -> Iterator[Alert]:
        threshold = max(SHIFT, SHIFT_TYPICAL * self.typical_gap)
        # Once it has begun, a run lasts while the gap stays above a part of the threshold.
        if self.side * gap < threshold * (0.5 if self.shifted else 0.8):
            self.side = 0 if abs(gap) < threshold else 1 if gap > 0 else -1
            self.side_since_ms, self.side_readings, self.side_sum, self.shifted = time_ms, 0, 0.0, False
        self.side_readings += 1
        self.side_sum += gap
        lasting = time_ms - self.side_since_ms >= SHIFT_MS and self.side_readings >= SHIFT_READINGS
        if self.side and lasting and not self.shifted:
            self.shifted = True
            mean = self.side_sum / self.side_readings
            message = (
                f"the meter has been {abs(mean):.1%} {'above' if mean > 0 else 'below'} the model "
                f"for {(time_ms - self.side_since_ms) / MINUTE_MS:.0f} minutes"
            )
            yield Alert(self.side_since_ms, time_ms, "shift", message)

    def _learn_typical(self, gap: float, covered_ms: int) -> None:
        """A mean over the last day or so. A shift that is not yet confirmed must not raise its own bar."""
        if not self.side or self.shifted:
            self.watched_ms += covered_ms
            self.typical_gap += (abs(gap) - self.typical_gap) * covered_ms / min(self.watched_ms, _TYPICAL_MS)
