"""A block that was played, kept until the meters have passed it."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..inputs.tables import table_of
from ..metering.recorded_block import RecordedBlock
from ..simulator.hardware.curves import Curves
from ..simulator.hardware.node import GOVERNOR
from ..simulator.layout import EVENT, MILLICORES, NEVER, RUNNING
from ..simulator.power.facility import rate_changes
from ..simulator.power.integration import marks_of
from ..simulator.power.playback import copy_fields
from ..site.plant import Floats, Plant
from ..site.zones import Times
from ..units import HOUR_MS, JOULES_PER_KWH, MINUTE_MS, SECOND_MS
from ..windowing.time_grid import multiples
from .attribution import attribute
from .layout import (
    BOOKED_HOST,
    BOOKED_TASK,
    CLUSTER,
    CURSOR,
    IDLE_GPU_J,
    MARK,
    METERED_J,
    SHARED_S,
    Attribution,
)
from .meter_log import Levels
from .rates import RATES, charges_of, rates_before
from .usage import OWNERS, USAGE, owners_of

# The tasks that ran. A `doubtful` one takes a part of a host that was the twin's choice.
_HOLDERS = pa.schema(
    [
        *((name, pa.string()) for name in OWNERS),
        *((name, pa.int64()) for name in ("slot", "start_ms", "finish_ms")),
        *((name, pa.float64()) for name in ("cores", "gpus")),
        ("doubtful", pa.bool_()),
    ]
)


class Booked(NamedTuple):
    usage: pa.Table  # USAGE, by task and hour.
    marks_ms: Times
    cluster_j: Floats  # By mark, cluster, and HOSTS, BEST or METERED.
    overhead_j: Floats  # By mark and cluster.
    rates: Floats  # By mark, cluster and rate.


@stored
@dataclass
class Stretch:
    begin_ms: int  # What lay before is settled, and the hosts and tasks are as they were then.
    end_ms: int
    hosts: Annotated[Any, BOOKED_HOST]
    tasks: Annotated[Any, BOOKED_TASK]
    events: Annotated[Any, EVENT]
    governors: Annotated[Any, GOVERNOR]
    curves: Curves
    rates_until_ms: Times
    rates: Floats
    holders: Annotated[pa.Table, _HOLDERS]

    @classmethod
    def of(cls, recorded: RecordedBlock, plant: Plant) -> "Stretch":
        trace, fleet = recorded.trace, recorded.trace.fleet
        hosts, tasks = copy_fields(trace.hosts, BOOKED_HOST), copy_fields(trace.tasks, BOOKED_TASK)
        tasks["running"], tasks["energy_j"] = trace.tasks["state"] == RUNNING, 0
        tasks["start_ms"] = recorded.tasks["start_ms"]
        tasks["guessed"] = ~recorded.tasks["pinned"] & (fleet.size > 1)
        hosts["cluster"], hosts["since_ms"] = fleet.group_clusters[hosts["group"]], trace.begin_ms
        hosts["guessed"] = np.bincount(
            tasks["host"][tasks["running"] & tasks["guessed"]], minlength=len(hosts)
        )
        slots = np.flatnonzero(recorded.tasks["start_ms"] != NEVER)
        ran, labels = recorded.tasks[slots], recorded.labels.take(slots)
        host_cores = np.array([group.host.cores for group in fleet.groups])[fleet.host_groups[ran["host"]]]
        holders = table_of(
            _HOLDERS,
            **owners_of(labels, ran["release_ms"]),
            slot=slots,
            start_ms=ran["start_ms"],
            finish_ms=ran["finish_ms"],
            cores=labels["cpu_count"],
            gpus=labels["gpus"],
            doubtful=tasks["guessed"][slots] & (ran["cores"] < host_cores * MILLICORES),
        )
        span_ms = trace.begin_ms, trace.end_ms
        until_ms = marks_of(trace, multiples(HOUR_MS, *span_ms), rate_changes(fleet, plant, *span_ms))
        rates = rates_before(until_ms, fleet, plant)
        return cls(
            *span_ms, hosts, tasks, trace.events, trace.governors, recorded.curves, until_ms, rates, holders
        )

    def settle(self, until_ms: int, nodes: Levels, gpus: Levels, more_ms: Times) -> Booked:
        """Books the time up to `until_ms`, with marks at each minute and at `more_ms`."""
        begin_ms, clusters = self.begin_ms, self.rates.shape[1]
        marks = self._marks(until_ms, nodes, gpus, more_ms)
        holders, hours = self._cells(until_ms)
        for name in ("best_w", "booked_w", "metered_w"):  # The clusters' sums begin anew.
            self.hosts[name] = 0
        run = Attribution(
            cursors=np.array([(0, self.hosts["guessed"].sum())], CURSOR),
            hosts=self.hosts,
            tasks=self.tasks,
            clusters=np.array([(begin_ms, 0, 0, 0)] * clusters, CLUSTER),
            events=self.events,
            governors=self.governors,
            curves=self.curves.table,
            marks=marks,
            node_w=np.ascontiguousarray(nodes.watts),
            gpu_w=gpus.watts,
            rates=self.rates,
            cells=np.zeros((len(hours), len(RATES) + 3)),
            cluster_j=np.zeros((len(marks), clusters, 3)),
        )
        attribute(run, begin_ms)
        usage = self._usage(self.holders.take(holders), hours, until_ms, run.cells)
        self.begin_ms = until_ms
        if until_ms < self.end_ms:
            self.events = self.events[np.searchsorted(self.events["time_ms"], until_ms) :].copy()
        seconds = np.diff(marks["time_ms"], prepend=begin_ms) / SECOND_MS
        overhead_j = self.curves.overhead_w[marks["curves"]] * seconds[:, None]
        return Booked(usage, marks["time_ms"], run.cluster_j, overhead_j, self.rates[marks["rates"]])

    def _marks(self, until_ms: int, nodes: Levels, gpus: Levels, more_ms: Times) -> Any:
        minutes_ms = multiples(MINUTE_MS, self.begin_ms, until_ms)
        changes_ms = [nodes.marks_ms, gpus.marks_ms, self.curves.from_ms, self.rates_until_ms]
        times_ms = np.unique(np.concatenate([minutes_ms, more_ms, *changes_ms]))
        times_ms = np.append(times_ms[(times_ms > self.begin_ms) & (times_ms < until_ms)], until_ms)
        marks = np.zeros(len(times_ms), MARK)
        marks["time_ms"], marks["hour"] = times_ms, (times_ms - 1) // HOUR_MS
        marks["curves"] = np.searchsorted(self.curves.from_ms, times_ms) - 1
        marks["meters"] = nodes.rows_at(times_ms) if nodes.watts.size else 0
        marks["gpu_meters"] = gpus.rows_at(times_ms)
        marks["rates"] = np.searchsorted(self.rates_until_ms, times_ms)
        return marks

    def _cells(self, until_ms: int) -> tuple[Times, Times]:
        """Gives each task its cells. Returns each cell's row of `holders`, and its hour."""
        first_ms, last_ms = self._running(self.holders, until_ms)
        first_hours = first_ms // HOUR_MS
        counts = np.where(last_ms > first_ms, (last_ms - 1) // HOUR_MS + 1 - first_hours, 0)
        offsets, slots = np.cumsum(counts) - counts, self.holders["slot"].to_numpy()
        for name, values in [("first_hour", first_hours), ("first_cell", offsets), ("cells", counts)]:
            self.tasks[name][slots] = values
        holders = np.repeat(np.arange(len(counts)), counts)
        return holders, np.arange(len(holders)) + (first_hours - offsets)[holders]

    def _running(self, holders: pa.Table, until_ms: int) -> tuple[Times, Times]:
        start_ms, finish_ms = (holders[name].to_numpy() for name in ("start_ms", "finish_ms"))
        return np.maximum(start_ms, self.begin_ms), np.minimum(finish_ms, until_ms)

    def _usage(self, holders: pa.Table, hours: Times, until_ms: int, cells: Floats) -> pa.Table:
        first_ms, last_ms = (
            times_ms.clip(hours * HOUR_MS, (hours + 1) * HOUR_MS)
            for times_ms in self._running(holders, until_ms)
        )
        lengths_ms = last_ms - first_ms
        return table_of(
            USAGE,
            **{name: holders[name] for name in OWNERS},
            timestamp=(hours + 1) * HOUR_MS,
            start=first_ms,
            end=last_ms,
            core_hours=holders["cores"].to_numpy() * lengths_ms / HOUR_MS,
            gpu_hours=holders["gpus"].to_numpy() * lengths_ms / HOUR_MS,
            **charges_of(cells),
            metered_kwh=cells[:, METERED_J] / JOULES_PER_KWH,
            idle_gpu_kwh=cells[:, IDLE_GPU_J] / JOULES_PER_KWH,
            shared_s=np.where(holders["doubtful"], lengths_ms / SECOND_MS, cells[:, SHARED_S]),
        )
