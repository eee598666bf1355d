"""Turning a trace into watts and joules under a power model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...jit import Array, Record, hot_step, kernel, record_type, step
from ..hardware.curves import Curves, dynamic_power, load_of
from ..hardware.node import evaluate_node
from ..layout import COMPLETED, FINISHED, RUNNING, STARTED
from ..trace import Trace
from .playback import (
    HOST_FIELDS,
    TASK_FIELDS,
    apply_event,
    copy_fields,
    in_parts,
    new_channels,
    raise_level,
    read_channels,
)

LOAD_BINS = 10

PRICED_HOST = record_type(
    **HOST_FIELDS,
    saturated="?",
    cluster="i8",
    parts="i8",
    power_w="f8",
    load="f8",
    # The rest is kept only in an itemised bill.
    since_ms="i8",
    base_w="f8",  # The part of its power that it would draw without load.
    hidden_w="f8",  # What the final clip leaves out.
    unserved="f8",  # Demand beyond its capacity, as a multiple of that.
    # Running sums of base energy for each reserved core, and of the rest for each MHz of demand.
    j_per_core="f8",
    j_per_mhz="f8",
    unsampled_j="f8",
    idle_j="f8",
    hidden_j="f8",
    saturated_s="f8",
    unserved_s="f8",
)
_PRICED_TASK = record_type(
    **TASK_FIELDS, host="i8", state="i8", j_per_core="f8", j_per_mhz="f8", energy_j="f8"
)


class _Pricing(NamedTuple):
    hosts: Array
    tasks: Array
    events: Array
    governors: Array
    curves: Array
    curves_from_ms: Array
    channels: Array
    marks_ms: Array
    power_w: Array
    energy_j: Array
    itemised: bool
    busy_s: Array
    snapshots_ms: Array
    snapshots: Array


@dataclass(frozen=True)
class Bill:
    marks_ms: Array
    power_w: Array  # By mark and cluster: just before the mark.
    energy_j: Array  # By mark and cluster: since the previous mark.
    overhead_j: float
    hosts: Array  # PRICED_HOST, at the end.
    task_energy_j: Array  # By slot, since the task started.
    busy_s: Array  # Seconds spent under load, by host type and tenth of capacity.
    snapshots: Array  # PRICED_HOST, by time asked for and host.

    def between(self, begin_ms: int, end_ms: int) -> "Bill":
        """The same with only the marks in (begin, end]."""
        rows = (self.marks_ms > begin_ms) & (self.marks_ms <= end_ms)
        return replace(
            self, marks_ms=self.marks_ms[rows], power_w=self.power_w[rows], energy_j=self.energy_j[rows]
        )


def price(
    trace: Trace, curves: Curves, times_ms: Array, *, itemised: bool = False, snapshots_ms: Array = None
) -> Bill:
    """Power and energy at `times_ms` and some more marks. Itemised, it also charges hosts and tasks.

    A busy host's idle power is shared among its tasks by reserved cores, and the rest by demand.
    """
    fleet, curves = trace.fleet, curves.between(trace.begin_ms, trace.end_ms)
    marks_ms = marks_of(trace, times_ms, curves.from_ms)
    snapshots_ms = marks_ms[:0] if snapshots_ms is None else snapshots_ms
    hosts = copy_fields(trace.hosts, PRICED_HOST)
    hosts["cluster"], hosts["since_ms"] = fleet.group_clusters[hosts["group"]], trace.begin_ms
    pricing = _Pricing(
        hosts=hosts,
        tasks=copy_fields(trace.tasks, _PRICED_TASK),
        events=trace.events,
        governors=trace.governors,
        curves=curves.table,
        curves_from_ms=curves.from_ms,
        channels=new_channels(len(fleet.clusters), trace),
        marks_ms=marks_ms,
        power_w=np.empty((len(marks_ms), len(fleet.clusters))),
        energy_j=np.empty((len(marks_ms), len(fleet.clusters))),
        itemised=itemised,
        busy_s=np.zeros((len(fleet.types), LOAD_BINS)),
        snapshots_ms=snapshots_ms,
        snapshots=np.empty((len(snapshots_ms), len(hosts)), PRICED_HOST),
    )
    _price_events(pricing, trace.begin_ms)
    overhead_w = curves.overhead_w[np.searchsorted(curves.from_ms, marks_ms) - 1]
    overhead_j = overhead_w * np.diff(marks_ms, prepend=trace.begin_ms)[:, None] / 1000
    return Bill(
        marks_ms,
        pricing.power_w + overhead_w,
        pricing.energy_j + overhead_j,
        float(overhead_j.sum()),
        hosts,
        pricing.tasks["energy_j"],
        pricing.busy_s,
        pricing.snapshots,
    )


def marks_of(trace: Trace, *times_ms: Array) -> Array:
    """The distinct times within a trace's (begin, end], and always its end."""
    marks_ms = np.sort(np.concatenate([*times_ms, [trace.end_ms]]).astype(np.int64))
    distinct = np.diff(marks_ms, prepend=trace.begin_ms) != 0
    return marks_ms[distinct & (marks_ms > trace.begin_ms) & (marks_ms <= trace.end_ms)]


@kernel
def _price_events(pricing: _Pricing, begin_ms: int) -> None:
    events, row, index, taken, now_ms = pricing.events, -1, 0, 0, begin_ms
    for mark in range(len(pricing.marks_ms)):
        if row + 1 < len(pricing.curves_from_ms) and pricing.curves_from_ms[row + 1] == now_ms:
            row += 1
            _reprice_all(pricing, row, now_ms)
        now_ms = pricing.marks_ms[mark]
        while index < len(events) and events[index].time_ms < now_ms:
            _price_event(pricing, row, events[index])
            index += 1
        read_channels(pricing.channels, now_ms, pricing.power_w[mark], pricing.energy_j[mark])
        if taken < len(pricing.snapshots_ms) and pricing.snapshots_ms[taken] == now_ms:
            _take_snapshot(pricing, taken, now_ms)
            taken += 1
    if pricing.itemised:
        _close_accounts(pricing, now_ms)


@hot_step
def _price_event(pricing: _Pricing, row: int, event: Record) -> None:
    host = pricing.hosts[event.host]
    if pricing.itemised:
        _charge_host(pricing, host, event.time_ms)
        if event.kind <= FINISHED:
            task = pricing.tasks[event.task]
            if event.kind == STARTED:
                task.host, task.state = event.host, RUNNING
                task.j_per_core, task.j_per_mhz = host.j_per_core, host.j_per_mhz
            _charge_task(task, host)
            if event.kind == FINISHED:
                task.state = COMPLETED
    apply_event(event, host, pricing.tasks)
    _reprice(pricing, row, host, event.time_ms)


@hot_step
def _reprice(pricing: _Pricing, row: int, host: Record, now_ms: int) -> None:
    curve = pricing.curves[row, host.type]
    host.load = load_of(curve, host.demand_mhz)
    if host.retired and not host.running:
        host.power_w, host.hidden_w, host.saturated = 0.0, 0.0, False
    elif host.controlled:
        node = evaluate_node(curve, pricing.governors[host.group], host.load, host.frequency, host.cap_w)
        host.power_w, host.saturated = node.power_w, node.saturated
        host.hidden_w = node.unclipped_w - node.power_w
    else:
        host.power_w = curve.idle_w + dynamic_power(curve, host.load)
    parts = in_parts(host.power_w)
    raise_level(pricing.channels[host.cluster], now_ms, parts - host.parts)
    host.parts = parts
    host.base_w = min(curve.idle_w, host.power_w) if host.demand_mhz > 0 else host.power_w
    host.unserved = host.demand_mhz / curve.capacity_mhz - 1 if host.load == 1 else 0.0


@step
def _reprice_all(pricing: _Pricing, row: int, now_ms: int) -> None:
    for host in pricing.hosts:
        if pricing.itemised:
            _charge_host(pricing, host, now_ms)
        _reprice(pricing, row, host, now_ms)


@hot_step
def _charge_host(pricing: _Pricing, host: Record, now_ms: int) -> None:
    seconds = (now_ms - host.since_ms) * 1e-3
    host.since_ms = now_ms
    host.unsampled_j += host.power_w * seconds
    if host.reserved_cores:
        host.j_per_core += host.base_w * seconds / host.reserved_cores
    else:
        host.idle_j += host.base_w * seconds
    if host.demand_mhz > 0:
        host.j_per_mhz += (host.power_w - host.base_w) * seconds / host.demand_mhz
        host.unserved_s += host.unserved * seconds
        pricing.busy_s[host.type, min(int(host.load * LOAD_BINS), LOAD_BINS - 1)] += seconds
    elif not host.running:
        host.j_per_core = host.j_per_mhz = 0.0  # Small sums keep their differences precise.
    if host.saturated:
        host.saturated_s += seconds
        host.hidden_j += host.hidden_w * seconds


@hot_step
def _charge_task(task: Record, host: Record) -> None:
    task.energy_j += task.cores * (host.j_per_core - task.j_per_core)
    task.energy_j += task.usage_mhz * (host.j_per_mhz - task.j_per_mhz)
    task.j_per_core, task.j_per_mhz = host.j_per_core, host.j_per_mhz


@step
def _take_snapshot(pricing: _Pricing, index: int, now_ms: int) -> None:
    for number in range(len(pricing.hosts)):
        host = pricing.hosts[number]
        _charge_host(pricing, host, now_ms)
        pricing.snapshots[index, number] = host
        host.unsampled_j = 0.0


@step
def _close_accounts(pricing: _Pricing, now_ms: int) -> None:
    for host in pricing.hosts:
        _charge_host(pricing, host, now_ms)
    for task in pricing.tasks:
        if task.state == RUNNING:
            _charge_task(task, pricing.hosts[task.host])
