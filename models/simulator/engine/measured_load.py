"""Turning measurements of the hosts' load into the engine's input.

A measurement holds back to the host's previous one, but not beyond its own window's beginning. It then
carries on until the next one, or until it is stale.
"""

import math

import numpy as np

from ...jit import Array, Record, kernel, record_type, step
from ...units import HOUR_MS, MINUTE_MS
from ..layout import LOAD, NEVER

STALE_MS = 15 * MINUTE_MS  # A measurement is stale after this long,
STALE_INTERVALS = 3  # and after this many times the interval before it.
FIRST_STALE_MS = 2 * HOUR_MS

NO_LOADS = np.zeros(0, LOAD)


_HEARD = record_type(measured_ms="i8", stale_ms="i8")


def load_changes(
    hosts: Array, edges_ms: Array, times_ms: Array, values: Array, of_gpus: bool = False
) -> Array:
    """LOAD records in order of time, for the windows between `edges_ms`. Values are by time and host."""
    changes = np.empty(np.count_nonzero(~np.isnan(values)) * 2 + len(hosts), LOAD)
    bounds, heard = np.searchsorted(times_ms, edges_ms, side="right"), np.empty(len(hosts), _HEARD)
    fields = {name: f"gpu_{name}" if of_gpus else name for name in ("measured_ms", "stale_ms")}
    for name, field in fields.items():
        heard[name] = hosts[field]
    changes = changes[: _list_changes(heard, edges_ms, bounds, times_ms, values, changes)]
    for name, field in fields.items():
        hosts[field] = heard[name]
    changes["of_gpus"] = of_gpus
    return in_order(changes)


def in_order(records: Array) -> Array:
    is_sorted = (np.diff(records["time_ms"]) >= 0).all()
    return records if is_sorted else records[np.argsort(records["time_ms"], kind="stable")]


def ended_at(changes: Array, hosts: Array, end_ms: int) -> Array:
    """The changes before a time, at which every host is handed back to its tasks."""
    parts = [changes := changes[changes["time_ms"] < end_ms]]
    for of_gpus, prefix in enumerate(["", "gpu_"]):
        own = changes["host"][changes["of_gpus"] == of_gpus]
        measured = np.union1d(np.flatnonzero(hosts[f"{prefix}measured"]), own)
        parts.append(last := np.zeros(len(measured), LOAD))
        last["time_ms"], last["host"], last["value"], last["of_gpus"] = end_ms, measured, np.nan, of_gpus
        hosts[f"{prefix}stale_ms"] = 0
    return np.concatenate(parts, dtype=LOAD)


@kernel
def _list_changes(
    hosts: Array, edges_ms: Array, bounds: Array, times_ms: Array, values: Array, changes: Array
) -> int:
    count = 0
    for window in range(len(edges_ms) - 1):
        begin_ms = edges_ms[window]
        for row in range(bounds[window], bounds[window + 1]):
            for number in range(len(hosts)):
                if not math.isnan(values[row, number]):
                    from_ms = max(hosts[number].measured_ms, begin_ms)
                    _write(changes[count], from_ms, number, values[row, number])
                    _note_measurement(hosts[number], times_ms[row])
                    count += 1
        for number in range(len(hosts)):
            if 0 < hosts[number].stale_ms <= begin_ms:
                hosts[number].stale_ms = 0
                _write(changes[count], begin_ms, number, math.nan)
                count += 1
    return count


@step
def _write(change: Record, time_ms: int, host: int, value: float) -> None:
    change.time_ms, change.host, change.value = time_ms, host, value


@step
def _note_measurement(host: Record, time_ms: int) -> None:
    interval_ms = time_ms - host.measured_ms if host.stale_ms else NEVER
    lasts_ms = FIRST_STALE_MS if interval_ms == NEVER else max(STALE_MS, STALE_INTERVALS * interval_ms)
    host.measured_ms, host.stale_ms = time_ms, time_ms + lasts_ms
