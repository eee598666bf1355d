"""Following each node's meter: its faults, its hours beside the model, and how it compares with its peers."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pyarrow as pa

from ..codec import stored
from ..jit import Array, record_type
from ..outputs import results
from ..outputs.results import RowCollector
from ..scoring.alerts import Alert
from ..simulator.hardware.fleet import Fleet
from ..simulator.power.by_host import GUESSED, SUMS, HostGauge, HostSeries
from ..simulator.trace import Trace
from ..units import HOUR_MS, JOULES_PER_KWH, SECOND_MS
from . import stuck
from .node_readings import NodeReadings
from .outliers import EPISODE, judge_hour
from .silence import HEARD, listen

# Sums over the hour's readings, weighted by the milliseconds that they cover. The last four are only of
# readings at a known load.
_HOUR = record_type(covered="f8", metered="f8", known="f8", known_metered="f8", model="f8", load="f8")
_NO_HOURS = np.zeros(0, np.int64)


@stored
@dataclass
class NodeMeters:
    """Arrays are by host."""

    hour_from_ms: int
    configured: HostGauge
    calibrated: HostGauge
    repeats: Annotated[Array, stuck.REPEATS]
    heard: Annotated[Array, HEARD]
    hour: Annotated[Array, _HOUR]
    episodes: Annotated[Array, EPISODE]
    ignored: int = 0  # Readings of 0 or less.

    @classmethod
    def begin(cls, hosts: int, now_ms: int) -> Self:
        configured, calibrated = (HostGauge(now_ms, np.zeros(hosts, SUMS)) for _ in range(2))
        repeats, heard, hour, episodes = (
            np.zeros(hosts, kind) for kind in (stuck.REPEATS, HEARD, _HOUR, EPISODE)
        )
        return cls(now_ms, configured, calibrated, repeats, heard, hour, episodes)

    def renumber(self, origins: Array) -> None:
        for gauge in (self.configured, self.calibrated):
            gauge.sums = renumbered(gauge.sums, origins)
        self.repeats, self.heard, self.hour, self.episodes = (
            renumbered(each, origins) for each in (self.repeats, self.heard, self.hour, self.episodes)
        )

    def read(
        self, trace: Trace, rows: pa.Table, times_ms: Array, averaged: Array, is_late: bool
    ) -> tuple[NodeReadings, list[Alert]]:
        """`is_late` if the nodes are followed only from this block on. A first mean is then of no use."""
        fleet, from_ms = trace.fleet, self.configured.read_ms
        configured = self.configured.read(trace, fleet.curves, times_ms, averaged, _NO_HOURS)
        power_w = fleet.by_host(rows, "node_w").astype(float)
        power_w[:1][averaged[:1] & is_late] = np.nan
        covered_ms, alerts = listen(self.heard, fleet.host_names, from_ms, times_ms, power_w)
        expected_w = np.where(configured.certainty == GUESSED, np.nan, configured.power_w)
        repeats = stuck.find_repeats(self.repeats, times_ms, power_w, expected_w, stuck.NODE)
        self.ignored += int((power_w <= 0).sum())
        power_w[power_w <= 0] = np.nan
        readings = NodeReadings(fleet, power_w, covered_ms, repeats.states != stuck.FRESH, configured)
        return readings, alerts + repeats.alerts(fleet.host_names)

    def hours_in(self, trace: Trace, last: bool) -> Array:
        """The ends of the hours that a block completes. The run's `last` one may be short."""
        ends_ms = np.arange(trace.begin_ms // HOUR_MS + 1, trace.end_ms // HOUR_MS + 1) * HOUR_MS
        return np.union1d(ends_ms, [trace.end_ms]) if last and trace.end_ms > self.hour_from_ms else ends_ms

    def compare(
        self,
        readings: NodeReadings,
        model: HostSeries,
        times_ms: Array,
        hours_ms: Array,
        learned: bool,
        collector: RowCollector,
    ) -> list[Alert]:
        fleet, alerts = readings.fleet, []
        bounds = [0, *np.searchsorted(times_ms, hours_ms, side="right").tolist()]
        for index, end_ms in enumerate(hours_ms.tolist()):
            self._add_readings(readings, model, slice(bounds[index], bounds[index + 1]))
            self._add_rows(fleet, end_ms, model.hour_j[index], model.hour_load_s[index], collector)
            known_ms = np.where(self.hour["known"] >= HOUR_MS / 2, self.hour["known"], np.nan)
            means = np.array([self.hour[name] for name in ("known_metered", "model", "load")]) / known_ms
            alerts += judge_hour(self.episodes, fleet.host_names, fleet.host_types, end_ms, means, learned)
            self.hour, self.hour_from_ms = np.zeros_like(self.hour), end_ms
        self._add_readings(readings, model, slice(bounds[-1], None))
        return alerts

    def _add_readings(self, readings: NodeReadings, model: HostSeries, rows: slice) -> None:
        covered_ms, power_w = (
            readings.covered_ms[rows],
            np.where(readings.reporting[rows], readings.power_w[rows], 0),
        )
        known_ms = covered_ms * (model.certainty[rows] != GUESSED)
        self.hour["covered"] += covered_ms.sum(0)
        self.hour["known"] += known_ms.sum(0)
        for name, weights, values in [
            ("metered", covered_ms, power_w),
            ("known_metered", known_ms, power_w),
            ("model", known_ms, model.power_w[rows]),
            ("load", known_ms, model.load[rows]),
        ]:
            self.hour[name] += np.einsum("ij,ij->j", weights, values)

    def _add_rows(
        self, fleet: Fleet, end_ms: int, joules: Array, load_s: Array, collector: RowCollector
    ) -> None:
        length_ms, covered_ms = end_ms - self.hour_from_ms, self.hour["covered"]
        mean_w = self.hour["metered"] / np.where(covered_ms > 0, covered_ms, np.nan)
        on = ~fleet.retired | (joules > 0)
        collector.add(
            results.COMPARED_NODES,
            timestamp=end_ms,
            node=fleet.host_names[on],
            metered_kwh=mean_w[on] * length_ms / SECOND_MS / JOULES_PER_KWH,
            model_kwh=joules[on] / JOULES_PER_KWH,
            cpu_load=load_s[on] * SECOND_MS / length_ms,
            metered_share=np.minimum(covered_ms[on] / length_ms, 1),
        )


def renumbered(records: Array, origins: Array) -> Array:
    """The records in the order of `origins`, with blank ones for -1."""
    return np.concatenate([records, np.zeros(1, records.dtype)], dtype=records.dtype)[origins]
