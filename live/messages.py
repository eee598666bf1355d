"""Writes OpenDT's messages. `models.records` reads them."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..models.inputs.tables import fragments_of
from ..models.site.topology import Topology
from ..models.units import DAY_MS, SECOND_MS, to_datetime, to_iso

# Marks the calibrated topologies that a twin publishes, so that no twin takes them for input.
OWN_HEADER = ("shadowatt-origin", b"calibration")
MAX_NOTICE_DAYS = 31  # How long before its release a task may be sent.
NODES_A_MESSAGE = 2000  # With the longest host names, that is still within Kafka's default limit of 1 MB.


def heartbeat_message(time_ms: int, end_of_input: bool = False) -> bytes:
    """With `end_of_input` it is the end marker, which OpenDT reads as one more heartbeat."""
    marker = {"end_of_input": True} if end_of_input else {}
    return _json({"message_type": "heartbeat", "timestamp": to_datetime(time_ms).isoformat(), **marker})


def topology_message(topology: Topology, sent_ms: int) -> bytes:
    return _json({"timestamp": to_iso(sent_ms), "topology": topology.as_written()})


def reading_messages(readings: pa.Table) -> Iterator[tuple[int, bytes]]:
    """The time and the message, or several, of each row of a sorted READINGS table."""
    times_ms = readings["time_ms"].to_pylist()
    # The first reading has no interval of its own, so it takes the second's.
    previous_ms = 2 * times_ms[0] - times_ms[1] if len(times_ms) > 1 else None
    for time_ms, power_w, averaged, parts in zip(
        times_ms,
        readings["power_w"].to_pylist(),
        readings["averaged"].to_pylist(),
        _by_node(readings, "node_w"),
        strict=True,
    ):
        seconds = 0 if previous_ms is None else (time_ms - previous_ms) / 1000
        energy_j = None if power_w is None else power_w * seconds
        site = {} if power_w is None and parts else {"power_draw": power_w, "energy_usage": energy_j}
        common = {"timestamp": to_iso(time_ms)} | ({"averaged": True} if averaged else {})
        yield time_ms, _with(site | common, "nodes", parts[0]) if parts else _json(site | common)
        yield from ((time_ms, _with(common, "nodes", part)) for part in parts[1:])
        previous_ms = time_ms


def load_messages(loads: pa.Table) -> Iterator[tuple[int, bytes]]:
    """The same for a LOADS, GPU_LOADS or GPU_READINGS table."""
    column = loads.column_names[-1]
    key = "gpu_power" if column == "gpu_w" else column
    for time_ms, parts in zip(loads["time_ms"].to_pylist(), _by_node(loads, column), strict=True):
        yield from ((time_ms, _with({"timestamp": to_iso(time_ms)}, key, part)) for part in parts)


def facility_messages(facility: pa.Table) -> Iterator[tuple[int, bytes]]:
    """The same for a FACILITY table. No message can say that a row only starts an interval."""
    for row in facility.to_pylist():
        values = _given({"facility_power": row["facility_w"], "outside_temperature": row["outside_c"]})
        if values:
            averaged = {"averaged": True} if row["averaged"] else {}
            yield row["time_ms"], _json(values | {"timestamp": to_iso(row["time_ms"])} | averaged)


def _by_node(table: pa.Table, column: str) -> Iterator[list[str]]:
    """For each row, its values by node as JSON objects of up to NODES_A_MESSAGE keys."""
    layout, keys = None, []
    for names, values in zip(table["nodes"], table[column], strict=True):
        if names.as_py() != layout:
            layout = names.as_py()
            keys = (
                [f"{json.dumps(name, ensure_ascii=False)}: " for name in layout.split("\n")] if layout else []
            )
        # Arrow writes the fewest digits that give the same float32.
        numbers = values.values.cast(pa.string()).to_pylist() if keys else []
        pairs = [
            key + ("null" if number == "nan" else number) for key, number in zip(keys, numbers, strict=True)
        ]
        firsts = range(0, len(pairs), NODES_A_MESSAGE)
        yield [f"{{{', '.join(pairs[first : first + NODES_A_MESSAGE])}}}" for first in firsts]


def _with(document: dict[str, Any], key: str, text: str) -> bytes:
    return _json(document).removesuffix(b"}") + f', "{key}": {text}}}'.encode()


def control_messages(controls: pa.Table) -> Iterator[bytes]:
    for row in controls.to_pylist():
        if row["cap_w"] is not None:
            action = {"action": "rapl.set_power_cap_watts", "capWatts": row["cap_w"]}
        elif row["gpu_cap_w"] is not None:
            action = {"action": "gpu.set_power_cap_watts", "capWatts": row["gpu_cap_w"]}
        elif row["throttle_pct"] is not None:
            action = {"action": "dvfs.set_throttle_pct", "throttlePct": row["throttle_pct"]}
        else:
            action = {"action": "reset"}
        time = None if row["time_ms"] is None else to_iso(row["time_ms"])
        yield _json(_given({"timestamp": time, "node": row["node"], "group": row["group"], **action}))


def task_messages(tasks: pa.Table, core_mhz: float) -> Iterator[tuple[int, str, bytes]]:
    """The time, the id and the message of each row of a TASKS table, in order of time.

    A task is sent when it is submitted, since scenarios and forecasts need to know of those that wait.
    """
    release_ms = tasks["release_ms"].to_numpy()
    earliest_ms = np.maximum(release_ms - MAX_NOTICE_DAYS * DAY_MS, release_ms.min(initial=2**62))
    sent_ms = tasks["submission_ms"].to_numpy().clip(earliest_ms, release_ms)
    order = np.argsort(sent_ms, kind="stable")
    for start in range(0, len(tasks), 1024):
        rows = order[start : start + 1024]
        part = tasks.slice(rows.min(), np.ptp(rows) + 1).take(rows - rows.min())
        offsets, durations_ms, usages_mhz = fragments_of(part)
        for index, row in enumerate(part.drop_columns(["durations_ms", "usages_mhz"]).to_pylist()):
            own, row["sent_ms"] = slice(offsets[index], offsets[index + 1]), int(sent_ms[rows[index]])
            message = _task_message(row, durations_ms[own].tolist(), usages_mhz[own].tolist(), core_mhz)
            yield row["sent_ms"], row["task_id"], message


def _task_message(
    row: dict[str, Any], durations_ms: list[int], usages_mhz: list[float], core_mhz: float
) -> bytes:
    task_id = _number_or_text(row["task_id"])
    cores = int(row["cpu_count"]) if row["cpu_count"].is_integer() else row["cpu_count"]
    task = {
        "id": task_id,
        "submission_time": to_iso(row["submission_ms"]),
        "duration": sum(durations_ms),
        "cpu_count": cores,
        "cpu_capacity": cores * core_mhz,
        "mem_capacity": row["memory_mib"] * 1000,
        "job_id": row["job_id"],
        "one_per_host": row["one_per_host"] or None,
        "release_time": to_iso(row["release_ms"]) if row["release_ms"] != row["submission_ms"] else None,
        "cpu_sensitivity": row["cpu_sensitivity"],
        "scheduling_class": None if row["scheduling_class"] == "general" else row["scheduling_class"],
        "skip_reason": row["skip_reason"],
        "node": row["node"],
        "partition": row["partition"],
        "still_running": row["still_running"] or None,
        **{name: row[name] for name in ("user", "account", "state", "node_list", "gpu_load")},
        "start": None if row["started_ms"] is None else to_iso(row["started_ms"]),
        "end": None if row["ended_ms"] is None else to_iso(row["ended_ms"]),
        "time_limit_s": row["time_limit_ms"] / SECOND_MS if row["time_limit_ms"] else None,
        "consumed_joules": row["consumed_j"] or None,
        "gpus": row["gpus"] or None,
    }
    time = to_datetime(row["sent_ms"]).isoformat()
    head = {"message_type": "task", "timestamp": time, "sequence": row["sequence"], "task": _given(task)}
    # Fragments are nearly all of the text, and a template writes them several times faster than json.
    before, between = (
        f'{{"task_id": {json.dumps(task_id)}, "duration": ',
        f', "cpu_count": {cores}, "cpu_usage": ',
    )
    fragments = ", ".join(
        [f"{before}{ms}{between}{mhz!r}}}" for ms, mhz in zip(durations_ms, usages_mhz, strict=True)]
    )
    return _json(head).removesuffix(b"}}") + f', "fragments": [{fragments}]}}}}'.encode()


def _number_or_text(task_id: str) -> int | str:
    is_number = task_id.isascii() and task_id.isdigit() and len(task_id) < 19 and str(int(task_id)) == task_id
    return int(task_id) if is_number else task_id


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document).encode()
