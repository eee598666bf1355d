"""Turning measurements of the hosts' load into the engine's input.

A measurement holds back to the host's previous one, but not beyond its own window's beginning. It then
carries on until the next one, or until it is stale.
"""

import math

import numpy as np

from ...jit import Array, Record, kernel, step
from ...units import HOUR_MS, MINUTE_MS
from ..layout import LOAD, NEVER

STALE_MS = 15 * MINUTE_MS  # A measurement is stale after this long,
STALE_INTERVALS = 3  # and after this many times the interval before it.
FIRST_STALE_MS = 2 * HOUR_MS

NO_LOADS = np.zeros(0, LOAD)


def load_changes(hosts: Array, edges_ms: Array, times_ms: Array, demand_mhz: Array) -> Array:
    """LOAD records in order of time, for the windows between `edges_ms`. Demand is by time and host."""
    changes = np.empty(np.count_nonzero(~np.isnan(demand_mhz)) * 2 + len(hosts), LOAD)
    bounds = np.searchsorted(times_ms, edges_ms, side="right")
    changes = changes[: _list_changes(hosts, edges_ms, bounds, times_ms, demand_mhz, changes)]
    in_order = (np.diff(changes["time_ms"]) >= 0).all()
    return changes if in_order else changes[np.argsort(changes["time_ms"], kind="stable")]


def ended_at(changes: Array, hosts: Array, end_ms: int) -> Array:
    """The changes before a time, at which every host is handed back to its tasks."""
    changes = changes[changes["time_ms"] < end_ms]
    measured = np.union1d(np.flatnonzero(hosts["measured"]), changes["host"])
    last = np.zeros(len(measured), LOAD)
    last["time_ms"], last["host"], last["demand_mhz"] = end_ms, measured, np.nan
    hosts["stale_ms"] = 0
    return np.concatenate([changes, last], dtype=LOAD)


@kernel
def _list_changes(
    hosts: Array, edges_ms: Array, bounds: Array, times_ms: Array, demand_mhz: Array, changes: Array
) -> int:
    count = 0
    for window in range(len(edges_ms) - 1):
        begin_ms = edges_ms[window]
        for row in range(bounds[window], bounds[window + 1]):
            for number in range(len(hosts)):
                if not math.isnan(demand_mhz[row, number]):
                    from_ms = max(hosts[number].measured_ms, begin_ms)
                    _write(changes[count], from_ms, number, demand_mhz[row, number])
                    _note_measurement(hosts[number], times_ms[row])
                    count += 1
        for number in range(len(hosts)):
            if 0 < hosts[number].stale_ms <= begin_ms:
                hosts[number].stale_ms = 0
                _write(changes[count], begin_ms, number, math.nan)
                count += 1
    return count


@step
def _write(change: Record, time_ms: int, host: int, demand_mhz: float) -> None:
    change.time_ms, change.host, change.demand_mhz = time_ms, host, demand_mhz


@step
def _note_measurement(host: Record, time_ms: int) -> None:
    interval_ms = time_ms - host.measured_ms if host.stale_ms else NEVER
    lasts_ms = FIRST_STALE_MS if interval_ms == NEVER else max(STALE_MS, STALE_INTERVALS * interval_ms)
    host.measured_ms, host.stale_ms = time_ms, time_ms + lasts_ms
