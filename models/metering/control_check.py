"""Whether the meter shows the caps and throttles that the twin was told of.

A new control opens a trial on its node's meter, or else on the site's. The trial compares the drop that the
meter shows with the one that the model gives, once that is large enough to tell from the model's errors.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..jit import Array, Record, kernel, record_type, step
from ..scoring.alerts import Alert
from ..simulator.hardware.fleet import Fleet
from ..simulator.layout import CAPPED, CHANGED_FREQUENCY, GPU_CAPPED, THROTTLED
from ..simulator.trace import Trace
from ..units import DAY_MS, HOUR_MS, MINUTE_MS

MIN_EFFECT = 0.02  # A control can be judged while it lowers the model by this share,
EFFECT_TYPICAL = 2.5  # and by this many times the model's typical gap to the meter.
FIRST_TYPICAL = 0.08  # That gap, until the model has been watched for an hour.
TRIAL_MS, TRIAL_READINGS = 15 * MINUTE_MS, 3
FOLLOWED = 0.5  # The least share of its effect that the meter must show.
IGNORED = 0.25  # Below this share, the twin goes on without the control.
_RECENT_MS = 20 * MINUTE_MS

CLOSED, OPEN, PARTLY_FOLLOWED = range(3)
TRIAL = record_type(
    state="i1",
    last_ms="i8",
    watched_ms="i8",
    typical="f8",
    recent="f8",  # The gap that the meter had just before, which is not the control's doing.
    # The evidence of an open trial, as shares of the model's power.
    since_ms="i8",
    tried_ms="i8",
    readings="i8",
    effect="f8",
    shown="f8",
)
_VERDICT = record_type(meter="i8", since_ms="i8", time_ms="i8", effect="f8", shown="f8")


@stored
@dataclass
class ControlCheck:
    # One for each host, once nodes have meters, and last the site's.
    trials: Annotated[Array, TRIAL] = field(default_factory=lambda: np.zeros(1, TRIAL))
    # By node, or "" for all: whether a cap is on trial, whether a throttle is, and whether on its meter.
    tried: dict[str, list[bool]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # Those of `tried` that are to be lifted.

    @property
    def is_open(self) -> bool:
        return bool(self.trials["state"].any())

    def open(self, controls: pa.Table, fleet: Fleet, metered: Array) -> None:
        """`metered` tells for each host whether its own meter can judge it."""
        for control in controls.to_pylist():
            node = control["node"] or ""
            cap_w = control["cap_w"] or control["gpu_cap_w"]
            if (cap_w or control["throttle_pct"] is not None) and (not node or node in fleet.host_numbers):
                own = bool(node and metered[fleet.host_numbers[node]])
                cap, throttle, _ = self.tried.get(node, [False] * 3)
                self.tried[node] = [cap or bool(cap_w), throttle or not cap_w, own]
                self.trials["state"][self._meter_of(node, fleet)] = OPEN

    def without_controls(self, trace: Trace) -> Trace:
        """The same work, had the hosts on trial no cap or throttle."""
        numbers = trace.fleet.host_numbers
        freed = np.full(len(trace.hosts), "" in self.tried)
        freed[[numbers[node] for node in self.tried if node in numbers]] = True
        hosts, events = trace.hosts.copy(), trace.events
        hosts["controlled"] &= ~freed
        hosts["gpu_cap_w"][freed] = 0
        dropped = (
            np.isin(events["kind"], [CHANGED_FREQUENCY, CAPPED, THROTTLED, GPU_CAPPED])
            & freed[events["host"]]
        )
        return replace(trace, hosts=hosts, events=events[~dropped])

    def judge(
        self, fleet: Fleet, times_ms: Array, actual_w: Array, model_w: Array, free_w: Array
    ) -> tuple[Array, list[Alert]]:
        """Which readings not to learn from, and the alerts. Matrices are by reading and trial."""
        withheld, verdicts = np.zeros(actual_w.shape, bool), np.empty(len(self.trials), _VERDICT)
        verdicts = verdicts[: _judge(self.trials, times_ms, actual_w, model_w, free_w, withheld, verdicts)]
        closed = {
            node: meter
            for node in self.tried
            if self.trials["state"][meter := self._meter_of(node, fleet)] == CLOSED
        }
        self.ignored += [node for node, meter in closed.items() if meter in verdicts["meter"]]
        self.tried = {
            node: kinds for node, kinds in self.tried.items() if node not in closed or node in self.ignored
        }
        return withheld, [self._alert(fleet, *verdict) for verdict in verdicts.tolist()]

    def take_ignored(self) -> list[tuple[str | None, bool, bool]]:
        """The node, or None for all, and whether a cap and a throttle were ignored there."""
        ignored, self.ignored = self.ignored, []
        taken = ((node, self.tried.pop(node)) for node in dict.fromkeys(ignored))
        return [(node or None, cap, throttle) for node, (cap, throttle, _) in taken]

    def _meter_of(self, node: str, fleet: Fleet) -> int:
        site = len(self.trials) - 1
        return fleet.host_numbers.get(node, site) if self.tried[node][2] else site

    def _alert(
        self, fleet: Fleet, meter: int, since_ms: int, time_ms: int, effect: float, shown: float
    ) -> Alert:
        node = fleet.host_names[meter] if meter < len(self.trials) - 1 else None
        message = (
            f"a cap or throttle should have lowered the power of {node or 'the site'} by {effect:.1%}, "
            f"and the meter shows {max(shown, 0):.1%}"
        )
        return Alert(since_ms, time_ms, "control_not_followed", message, node)


@kernel
def _judge(
    trials: Array,
    times_ms: Array,
    actual_w: Array,
    model_w: Array,
    free_w: Array,
    withheld: Array,
    verdicts: Array,
) -> int:
    count = 0
    for row in range(len(times_ms)):
        for meter in range(len(trials)):
            trial, time_ms = trials[meter], times_ms[row]
            if not (actual_w[row, meter] > 0 and model_w[row, meter] > 0):
                continue
            covered_ms, trial.last_ms = min(time_ms - (trial.last_ms or time_ms), TRIAL_MS), time_ms
            effect = 1 - model_w[row, meter] / free_w[row, meter]
            shown = 1 - actual_w[row, meter] / (1 + trial.recent) / free_w[row, meter]
            if trial.state == CLOSED or not _can_tell(trial, effect, shown):
                _watch(trial, covered_ms, actual_w[row, meter] / model_w[row, meter] - 1)
                continue
            withheld[row, meter] = shown < FOLLOWED * effect
            if trial.state == OPEN and _is_tried(trial, time_ms, covered_ms, effect, shown):
                verdict = verdicts[count]
                verdict.meter, verdict.since_ms, verdict.time_ms = meter, trial.since_ms, time_ms
                verdict.effect, verdict.shown = trial.effect / trial.readings, trial.shown / trial.readings
                count += trial.shown < FOLLOWED * trial.effect
                trial.state = PARTLY_FOLLOWED if IGNORED <= trial.shown / trial.effect < FOLLOWED else CLOSED
                trial.tried_ms, trial.readings, trial.effect, trial.shown = 0, 0, 0.0, 0.0
    return count


@step
def _can_tell(trial: Record, effect: float, shown: float) -> bool:
    if trial.watched_ms < HOUR_MS:  # A meter that is far above even the free model shows that to be too low.
        return effect > EFFECT_TYPICAL * FIRST_TYPICAL and shown > -IGNORED * effect
    return effect > max(MIN_EFFECT, EFFECT_TYPICAL * trial.typical)


@step
def _watch(trial: Record, covered_ms: int, gap: float) -> None:
    if covered_ms:
        trial.watched_ms += covered_ms
        gap = min(gap, 1.0)  # A spike is not typical.
        trial.typical += (abs(gap) - trial.typical) * covered_ms / min(trial.watched_ms, DAY_MS)
        trial.recent += (gap - trial.recent) * covered_ms / min(trial.watched_ms, _RECENT_MS)


@step
def _is_tried(trial: Record, time_ms: int, covered_ms: int, effect: float, shown: float) -> bool:
    trial.since_ms = trial.since_ms if trial.readings else time_ms
    trial.tried_ms += covered_ms
    trial.readings += 1
    trial.effect += effect
    trial.shown += shown
    return trial.tried_ms >= TRIAL_MS and trial.readings >= TRIAL_READINGS
