"""Naming the likely cause when a meter and a workload do not belong together."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..codec import stored
from ..jit import Array
from ..units import DAY_MS, HOUR_MS, MINUTE_MS, to_iso

STEP_MS = 5 * MINUTE_MS  # Readings are compared as means over this long,
KEPT_STEPS = 4 * DAY_MS // STEP_MS  # over the last four days,
MIN_STEPS = 6 * HOUR_MS // STEP_MS  # once they span six hours.
MIN_MEANS = 24

MIN_SWING = 0.02  # The standard deviation that the expected power must have, as a share of its mean.
UNEXPLAINED = 0.15  # The share of the meter's changes below which the workload does not explain it.
MAX_LAG_STEPS = 14 * HOUR_MS // STEP_MS  # No time zone is further from UTC.
MIN_LAG_STEPS = 15 * MINUTE_MS // STEP_MS  # A load average lags by less.
BETTER = 0.5  # A shift or a step must leave at most this share of what was unexplained.
MIN_STEP = 0.08  # The least change of the meter's scale that suggests a lost or added part.
MIN_SCALE = 1.15  # The least factor by which a meter that includes cooling exceeds the hosts.

_HOUR_STEPS = HOUR_MS // STEP_MS

_SHIFTED = (
    "the meter follows the workload about {:,} minutes {}, so the two are probably shifted in time, which "
    "bends the learned curves; check the meter's clock and the time zone of each file"
)
_UNEXPLAINED = (
    "the workload does not explain the meter's changes, so what the twin learns from it means little; check "
    "that the meter measures these hosts and this period, and that no jobs are missing"
)
_STEPPED = (
    "since {} the meter reads {:.0%} {}; the learned curves mix both periods, so cut the run there with "
    "--start or --end"
)
_LOST = "less for the same work, so it has probably lost one of its parts, such as a PDU, or hosts were off"
_GAINED = "more for the same work, so it has probably gained or regained a part, such as a PDU"
_SCALED = (
    "the meter reads {:.2f} times the topology's power at every load, and the twin gives that to the hosts; "
    "either the meter includes cooling or other losses, or the topology's watts are too low"
)


@stored
@dataclass
class MeterDiagnosis:
    first_step: int = 0
    # By step: the number of readings, and the sums of the meter, the topology as given and the model.
    sums: Array = field(default_factory=lambda: np.zeros((0, 4)))
    found: dict[str, str] = field(default_factory=dict)  # By cause, as of the last whole day that had it.

    def inspect(self, readings: dict[str, Array]) -> list[str]:
        """Gives the warnings that are new with each whole day."""
        usable = (readings["actual_power"] > 0) & ~readings["withheld"]
        steps, known = (readings["timestamp"][usable] - 1) // STEP_MS, set(self.found)
        powers = [
            readings[name] + readings["power_unmetered"]
            for name in ("actual_power", "power_uncalibrated", "power_model")
        ]
        values = np.column_stack([np.ones(len(usable)), *powers])[usable]
        days = steps * STEP_MS // DAY_MS
        for day in np.unique(days).tolist():
            if len(self.sums) and day > (self.first_step + len(self.sums) - 1) * STEP_MS // DAY_MS:
                self.found = self._findings()
            self._add(steps[days == day], values[days == day])
        return [text for cause, text in self.found.items() if cause not in known]

    def warnings(self) -> list[str]:
        return list(self._findings().values())

    def _add(self, steps: Array, values: Array) -> None:
        last = int(steps[-1])
        first = max(self.first_step if len(self.sums) else int(steps[0]), last + 1 - KEPT_STEPS)
        kept, sums = self.sums[first - self.first_step :], np.zeros((last + 1 - first, 4))
        sums[: len(kept)] = kept
        np.add.at(sums, steps - first, values)
        self.first_step, self.sums = first, sums

    def _findings(self) -> dict[str, str]:
        counts = self.sums[:, 0]
        if len(counts) < MIN_STEPS or np.count_nonzero(counts) < MIN_MEANS:
            return self.found
        means = self.sums[:, 1:].T / np.where(counts, counts, np.nan)
        causes = dict(_causes(self.first_step, *means))
        # While the readings behind an earlier finding are still here, more of them tell the cause better.
        return causes if causes and len(counts) < KEPT_STEPS else causes | self.found


def _causes(first_step: int, metered_w: Array, given_w: Array, model_w: Array) -> Iterator[tuple[str, str]]:
    """At most one, since each of these faults also looks like those after it."""
    read = np.flatnonzero(~np.isnan(metered_w))
    swings = given_w[read].std() > MIN_SWING * given_w[read].mean()
    lag, shifted, unshifted = _best_lag(metered_w, given_w) if swings else (0, 0.0, 0.0)
    at, factor = _best_step(metered_w[read], given_w[read])
    if abs(lag) >= MIN_LAG_STEPS and shifted > 2 * UNEXPLAINED and 1 - shifted < BETTER * (1 - unshifted):
        yield "shift", _SHIFTED.format(abs(lag) * STEP_MS // MINUTE_MS, "late" if lag > 0 else "early")
    elif swings and max(unshifted, _explained(_changes(metered_w), _changes(model_w))) < UNEXPLAINED:
        yield "unexplained", _UNEXPLAINED
    elif abs(factor - 1) > MIN_STEP:
        since = to_iso((first_step + int(read[at])) * STEP_MS)
        yield "step", _STEPPED.format(since, abs(factor - 1), _LOST if factor < 1 else _GAINED)
    elif swings and (scale := _scale(metered_w[read], given_w[read])) > MIN_SCALE:
        yield "scale", _SCALED.format(scale)


def _changes(means_w: Array) -> Array:
    """Over an hour. Unlike the levels, these do not agree merely by sharing a daily rhythm."""
    return means_w[_HOUR_STEPS:] - means_w[:-_HOUR_STEPS]


def _explained(metered: Array, expected: Array) -> float:
    """The share of one's variance that rises with the other. 1 where there is too little to tell."""
    both = ~np.isnan(metered + expected)
    metered, expected = metered[both], expected[both]
    scale = (metered @ metered) * (expected @ expected)
    return max(metered @ expected, 0) ** 2 / scale if both.sum() >= MIN_MEANS / 2 and scale else 1.0


def _best_lag(metered_w: Array, given_w: Array) -> tuple[int, float, float]:
    """By how many steps the meter is late, and what the workload explains with that lag and with none."""
    metered, expected = np.nan_to_num(_changes(metered_w)), np.nan_to_num(_changes(given_w))
    most = min(MAX_LAG_STEPS, len(metered) // 4)
    products = np.correlate(np.pad(metered, most), expected)
    lag = int(products.argmax()) - most
    late, early = _changes(metered_w)[max(lag, 0) :], _changes(given_w)[max(-lag, 0) :]
    count = len(metered) - abs(lag)
    return lag, _explained(late[:count], early[:count]), _explained(_changes(metered_w), _changes(given_w))


def _best_step(metered_w: Array, given_w: Array) -> tuple[int, float]:
    """From which mean on, and by what factor, the meter changed its scale. 1 if no step explains much."""
    level, logs = np.log(np.maximum(given_w, 1.0)), np.log(metered_w)
    level -= level.mean()
    basis, sizes, _ = np.linalg.svd(
        np.column_stack([level**power for power in range(3)]), full_matrices=False
    )
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    residuals = logs - basis @ (basis.T @ logs)
    # For a step at each mean: its product with the residuals, and the part of it that the work cannot mimic.
    products = residuals[::-1].cumsum()[::-1]
    free = np.arange(len(logs), 0, -1) - (basis[::-1].cumsum(0)[::-1] ** 2).sum(1)
    gains = np.where(free >= _HOUR_STEPS / 2, products**2 / np.maximum(free, 1), 0)
    at = int(gains.argmax())
    explains = gains[at] > (1 - BETTER) * (residuals @ residuals)
    return at, float(np.exp(products[at] / free[at])) if explains else 1.0


def _scale(metered_w: Array, given_w: Array) -> float:
    """The factor between the two, if both their levels and their changes have about that factor."""
    ratio = metered_w.mean() / given_w.mean()
    return float(ratio) if abs(np.polyfit(given_w, metered_w, 1)[0] / ratio - 1) < 0.1 else 1.0
