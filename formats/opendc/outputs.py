"""Our simulation of an experiment, in the rows that OpenDC exports."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...models.inputs.tables import CONTROLS, fragments_of, rows_between
from ...models.jit import Array
from ...models.outputs.results import CLUSTERS, RowCollector
from ...models.rules import Rules
from ...models.simulator.hardware.curves import LINEAR
from ...models.simulator.layout import COMPLETED, TERMINATED
from ...models.simulator.power.integration import integrate_power
from ...models.simulator.power.sampling import Sampler
from ...models.simulator.simulator import Simulator
from ...models.simulator.trace import Trace
from ...models.site.topology import unique_names
from ...models.units import DAY_MS, SECOND_MS
from ...models.windowing.time_grid import TimeGrid
from .schedule import Schedule

_BLOCK_ROWS = 200_000
_EMBODIED_G_PER_MS = 1e6 / (5 * 365 * DAY_MS)  # OpenDC's fixed 1,000 kg a host over 5 years.
_TASK_STATES = pa.array(["PROVISIONING", "RUNNING", "COMPLETED", "TERMINATED"])

Columns = dict[str, Any]


def output_rows(schedule: Schedule, rules: Rules) -> Iterator[tuple[str, Columns]]:
    """Each table's name and columns, a block of exports at a time."""
    fleet, times_ms = schedule.fleet, schedule.times_ms
    simulator = Simulator.empty(fleet, rules, schedule.zero_ms)
    sampler = Sampler.empty(TimeGrid(schedule.zero_ms, schedule.interval_ms, schedule.interval_ms), fleet)
    sources = dict(zip(fleet.clusters, unique_names(["PowerSource"] * len(fleet.clusters)), strict=True))
    yield "service", _service(schedule)
    step = max(_BLOCK_ROWS // fleet.size, 1)
    for first in range(0, len(times_ms), step):
        block_ms, collector = times_ms[first : first + step], RowCollector()
        begin_ms, end_ms = simulator.now_ms, int(block_ms[-1])
        tasks = rows_between(schedule.tasks, "release_ms", begin_ms, end_ms)
        trace = simulator.advance(end_ms, tasks, CONTROLS.empty_table(), fleet.curves)
        marks_ms = np.concatenate([block_ms, *(c.changes(begin_ms, end_ms) for c in fleet.carbon.values())])
        series = integrate_power(trace, fleet.curves, marks_ms, itemised=True, snapshots_ms=block_ms)
        sampler.sample(fleet, series, block_ms, collector)
        yield "powerSource", _power_sources(schedule, collector.tables()[CLUSTERS], sources)
        yield "host", _hosts(schedule, trace, block_ms, series.snapshots)
        yield "task", _tasks(schedule, first, first + len(block_ms))


def _service(schedule: Schedule) -> Columns:
    played = schedule.played
    ran = played[played["state"] == COMPLETED]
    total, started = schedule.counted(played["release_ms"]), schedule.counted(ran["start_ms"])
    completed = schedule.counted(ran["finish_ms"])
    terminated = schedule.counted(played["finish_ms"][played["state"] == TERMINATED])
    return schedule.stamps(schedule.times_ms) | {
        "hosts_up": schedule.fleet.size,
        "hosts_down": 0,
        "tasks_total": total,
        "tasks_pending": total - started - terminated,
        "tasks_active": started - completed,
        "tasks_completed": completed,
        "tasks_terminated": terminated,
    }


def _power_sources(schedule: Schedule, clusters: pa.Table, sources: dict[str, str]) -> Columns:
    measures = ("power_draw", "energy_usage", "carbon_intensity", "carbon_emission")
    return schedule.stamps(clusters["timestamp"].cast(pa.int64()).to_numpy()) | {
        "source_name": [sources[name] for name in clusters["cluster_name"].to_pylist()],
        "cluster_name": clusters["cluster_name"],
        **{name: clusters[name].fill_null(0) for name in measures},  # OpenDC's carbon is 0 without a trace.
    }


def _hosts(schedule: Schedule, trace: Trace, times_ms: Array, snapshots: Array) -> Columns:
    fleet, hosts = schedule.fleet, snapshots.ravel()
    groups, row_ms = [group.host for group in fleet.groups], np.repeat(times_ms, fleet.size)
    uptime_ms = np.repeat(np.diff(times_ms, prepend=trace.begin_ms), fleet.size)
    capacity_mhz = np.array([host.capacity_mhz for host in groups])[hosts["group"]]
    active_ms = _load_ms(trace, times_ms)
    return schedule.stamps(row_ms) | {
        "host_name": pa.array(fleet.host_names, pa.string()).take(np.arange(len(hosts)) % fleet.size),
        "cluster_name": pa.array(fleet.clusters).take(hosts["cluster"]),
        "core_count": np.array([host.cores for host in groups])[hosts["group"]],
        "mem_capacity": np.array([host.memory.memory_size for host in groups])[hosts["group"]],
        "tasks_running": np.where(row_ms < schedule.times_ms[-1], hosts["running"], 0),
        "cpu_capacity": capacity_mhz,
        "cpu_usage": hosts["load"] * capacity_mhz,
        "cpu_demand": hosts["demand_mhz"],
        "cpu_utilization": hosts["load"],
        "cpu_time_active": active_ms,
        "cpu_time_idle": uptime_ms - active_ms,
        "cpu_time_steal": _whole_ms(np.diff(snapshots["unserved_s"], axis=0, prepend=0)),
        "power_draw": hosts["power_w"],
        "energy_usage": hosts["unsampled_j"],
        "embodied_carbon": uptime_ms * _EMBODIED_G_PER_MS,
        "uptime": uptime_ms,
        "boot_time": schedule.zero_ms,
        **dict.fromkeys(["tasks_terminated", "tasks_error", "tasks_invalid", "cpu_time_lost", "downtime"], 0),
    }


def _load_ms(trace: Trace, times_ms: Array) -> Array:
    """The integral of each host's load: its energy, were it to draw 1 W at full load and none when idle."""
    table = trace.fleet.curves.table.copy()
    table["kind"], table["idle_w"], table["max_w"] = LINEAR, 0.0, 1.0
    curves = replace(trace.fleet.curves, table=table)
    return _whole_ms(
        integrate_power(trace, curves, times_ms, itemised=True, snapshots_ms=times_ms).snapshots[
            "unsampled_j"
        ]
    )


def _whole_ms(seconds: Array) -> Array:
    return np.rint(seconds.ravel() * SECOND_MS).astype(np.int64)


def _tasks(schedule: Schedule, first_row: int, end_row: int) -> Columns:
    """A row for each task and export, from its submission up to the first export after its end."""
    played, times_ms = schedule.played, schedule.times_ms
    start_rows, end_rows = schedule.first_rows(played["start_ms"]), schedule.first_rows(played["finish_ms"])
    firsts = np.maximum(schedule.first_rows(played["release_ms"]), first_row)
    counts = np.maximum(np.minimum(end_rows + 1, end_row) - firsts, 0)
    slots = np.repeat(np.arange(len(played)), counts)
    rows = np.arange(len(slots)) - np.repeat(counts.cumsum() - counts - firsts, counts)
    order = np.argsort(rows, kind="stable")
    slots, rows = slots[order], rows[order]

    tasks, row_ms = played[["start_ms", "finish_ms", "release_ms", "state", "host"]][slots], times_ms[rows]
    ran, ended = tasks["state"] == COMPLETED, rows == end_rows[slots]
    placed = ran & (rows >= start_rows[slots])
    running, hosts = placed & ~ended, np.where(placed, tasks["host"], 0)
    capacity_mhz = np.array([group.host.capacity_mhz for group in schedule.fleet.groups])
    limit_mhz = capacity_mhz[schedule.fleet.host_groups[hosts]] * running
    demand_mhz, usage_mhz = np.zeros((2, len(slots)))
    demand_mhz[running] = _demand(schedule.tasks, slots[running], (row_ms - tasks["start_ms"])[running])
    sharing = (rows * schedule.fleet.size + hosts)[running]
    usage_mhz[running] = _fair_shares(demand_mhz[running], limit_mhz[running], sharing)
    previous_ms = np.where(rows > 0, times_ms[rows - 1], schedule.zero_ms)
    return schedule.stamps(row_ms) | {
        "task_id": schedule.tasks["task_id"].cast(pa.int32()).take(slots),
        "task_name": "" if schedule.names is None else schedule.names.take(slots),
        "host_name": pa.array(["", *schedule.fleet.host_names]).take((hosts + 1) * placed),
        "mem_capacity": schedule.tasks["memory_mib"].take(slots),
        "cpu_count": schedule.tasks["cpu_count"].take(slots),
        "cpu_limit": limit_mhz,
        "cpu_usage": usage_mhz,
        "cpu_demand": demand_mhz,
        "uptime": (row_ms - np.maximum(previous_ms, tasks["start_ms"])) * running,
        "schedule_time": pa.array(tasks["start_ms"] - schedule.zero_ms, mask=~placed),
        "submission_time": tasks["release_ms"] - schedule.zero_ms,
        "finish_time": pa.array(tasks["finish_ms"] - schedule.zero_ms, mask=~ended),
        "task_state": _TASK_STATES.take(np.where(ended, 3 - ran, running)),
        **dict.fromkeys(["downtime", "num_failures", "num_pauses"], 0),
    }


def _demand(tasks: pa.Table, slots: Array, elapsed_ms: Array) -> Array:
    """What each task demands just before it has run for so long."""
    offsets, durations_ms, usages_mhz = fragments_of(tasks)
    begins_ms = np.concatenate([[0], np.cumsum(durations_ms)])
    return usages_mhz[np.searchsorted(begins_ms, begins_ms[offsets[slots]] + elapsed_ms) - 1]


def _fair_shares(demand_mhz: Array, capacity_mhz: Array, groups: Array) -> Array:
    """Max-min fairness: within a group, no task gets more than one level, which uses up the capacity."""
    order = np.lexsort([demand_mhz, groups])
    _, firsts, members, sizes = np.unique(groups[order], True, True, True)
    before_mhz = demand_mhz[order].cumsum() - demand_mhz[order]
    left_mhz = capacity_mhz[order] - (before_mhz - before_mhz[firsts][members])
    levels_mhz = left_mhz / ((firsts + sizes)[members] - np.arange(len(order)))
    shares_mhz = np.empty(len(order))
    shares_mhz[order] = np.minimum(demand_mhz[order], np.maximum.reduceat(levels_mhz, firsts)[members])
    return shares_mhz
