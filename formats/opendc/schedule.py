"""An experiment played to its last task, as OpenDC does, and the times at which it would export."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...models import limits
from ...models.errors import InputError
from ...models.inputs.tables import CONTROLS, fragments_of
from ...models.jit import Array
from ...models.simulator.hardware.fleet import Fleet
from ...models.simulator.layout import COMPLETED
from ...models.simulator.simulator import Simulator
from .translation import Experiment

MAX_ROWS = 3_000_000  # In the host and task tables together, roughly.


@dataclass(frozen=True)
class Schedule:
    fleet: Fleet
    tasks: pa.Table  # Those with fragments: OpenDC drops the others as it loads them.
    names: pa.ChunkedArray | None
    played: Array  # Their TASK records, once all have ended.
    zero_ms: int
    interval_ms: int
    times_ms: Array  # Every interval from `zero_ms`, and then the last task's end.

    @classmethod
    def of(cls, experiment: Experiment, sample_ms: int) -> "Schedule":
        kept = np.diff(fragments_of(experiment.tasks)[0]) > 0
        tasks, fleet = experiment.tasks.filter(kept), Fleet.of(experiment.site)
        zero_ms = tasks["release_ms"][0].as_py()
        simulator = Simulator.empty(fleet, experiment.rules, zero_ms)
        simulator.advance(zero_ms + limits.MAX_SPAN_MS, tasks, CONTROLS.empty_table(), fleet.curves)
        played = simulator.backlog.tasks
        if (played["state"] < COMPLETED).any():
            raise InputError(
                f"under OpenDC's rules the tasks would run for over {limits.MAX_SPAN_YEARS} years"
            )
        end_ms = max(int(played["finish_ms"].max()), zero_ms + 1)
        row_ms = fleet.size * float(end_ms - zero_ms) + (played["finish_ms"] - played["release_ms"]).sum(
            dtype=float
        )
        interval_ms = sample_ms * int(np.ceil(row_ms / sample_ms / MAX_ROWS))
        times_ms = np.append(np.arange(zero_ms + interval_ms, end_ms, interval_ms), end_ms)
        names = None if experiment.names is None else experiment.names.filter(kept)
        return cls(fleet, tasks, names, played, zero_ms, interval_ms, times_ms)

    def stamps(self, times_ms: Array) -> dict[str, Array]:
        return {"timestamp": times_ms - self.zero_ms, "timestamp_absolute": times_ms}

    def first_rows(self, events_ms: Array) -> Array:
        """The first export that shows each event. One shows the state just before it, but the last all."""
        return np.searchsorted(self.times_ms[:-1], events_ms, side="right")

    def counted(self, events_ms: Array) -> Array:
        """By export, how many of the events it shows."""
        return np.bincount(self.first_rows(events_ms), minlength=len(self.times_ms)).cumsum()
