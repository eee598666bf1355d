"""The Arrow tables in which every source hands over its input. Times are epoch milliseconds."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..conforming import default_of, filled, with_default
from ..units import to_ms
from .affinity import infer_class
from .by_node import NODE_NAMES, NODE_VALUES, node_columns_from_records
from .records import Consumption, Control, Task

TASKS = pa.schema(
    [
        ("task_id", pa.string()),
        ("job_id", pa.string()),  # Null for a task on its own.
        with_default("one_per_host", pa.bool_(), False),  # No two tasks of the job share a host.
        ("sequence", pa.int64()),  # Breaks ties between equal release times.
        ("submission_ms", pa.int64()),
        ("release_ms", pa.int64()),
        ("cpu_count", pa.float64()),
        with_default("memory_mib", pa.int64(), 0),
        ("cpu_sensitivity", pa.float64()),  # Null for the setting's value.
        with_default("scheduling_class", pa.string(), "general"),
        ("skip_reason", pa.string()),  # Why a task has no fragments, where its reader knows.
        ("durations_ms", pa.large_list(pa.int64())),  # One entry a fragment, in order.
        ("usages_mhz", pa.large_list(pa.float64())),
        ("node", pa.string()),  # The host that it ran on from its release. Null for the twin to place it.
        ("partition", pa.string()),  # Where it may be placed; several are separated by commas.
        with_default("still_running", pa.bool_(), False),  # Its fragments are its time so far.
    ]
)
# `power_w` is a meter of the whole site, and never a sum of `node_w`. An averaged reading is the mean since
# the previous row. A row without any power only starts such an interval.
READINGS = pa.schema(
    [
        ("time_ms", pa.int64()),
        ("power_w", pa.float64()),
        ("averaged", pa.bool_()),
        ("nodes", NODE_NAMES),
        ("node_w", NODE_VALUES),
    ]
)
LOADS = pa.schema([("time_ms", pa.int64()), ("nodes", NODE_NAMES), ("cpu_load", NODE_VALUES)])  # From 0 to 1.
# A row sets either a cap or a throttle. A null node means every host, and a null time the next window.
CONTROLS = pa.schema(
    [("time_ms", pa.int64()), ("node", pa.string()), ("cap_w", pa.float64()), ("throttle_pct", pa.int64())]
)
REJECTED = pa.schema([(name, pa.string()) for name in ("source", "position", "reason", "payload")])


def table_of(schema: pa.Schema, **columns: Any) -> pa.Table:
    """A table from arrays or lists. A single value fills its column, and one left out has its default."""
    single = (str, bool, int, float, type(None))
    rows = max((len(values) for values in columns.values() if not isinstance(values, single)), default=0)

    def column(field: pa.Field) -> Any:
        values = columns[field.name] if field.name in columns else default_of(field)
        if isinstance(values, single):
            return filled(values, field.type, rows)
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values.cast(field.type)
        return pa.array(values, field.type, from_pandas=True)  # NaN becomes null.

    return pa.Table.from_arrays([column(field) for field in schema], schema=schema)


def tasks_table(
    *, fragment_counts: Any, durations_ms: Any, usages_mhz: Any, submission_ms: Any, **columns: Any
) -> pa.Table:
    """A TASKS table from columns, with all tasks' fragments end to end in two flat arrays."""
    offsets = np.concatenate([[0], np.cumsum(fragment_counts, dtype=np.int64)])
    defaults = {
        "release_ms": submission_ms,
        "sequence": np.arange(len(offsets) - 1),
    }
    return table_of(
        TASKS,
        submission_ms=submission_ms,
        durations_ms=pa.LargeListArray.from_arrays(offsets, pa.array(durations_ms, pa.int64())),
        usages_mhz=pa.LargeListArray.from_arrays(offsets, pa.array(usages_mhz, pa.float64())),
        **defaults | columns,
    )


def fragments_of(tasks: pa.Table) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Offsets, durations and usages: task i has the fragments from offsets[i] to offsets[i + 1]."""
    durations, usages = (_one_chunk(tasks[name]) for name in ("durations_ms", "usages_mhz"))
    offsets = durations.offsets.to_numpy() if len(tasks) else np.zeros(1, np.int64)
    return offsets - offsets[0], durations.flatten().to_numpy(), usages.flatten().to_numpy()


def _one_chunk(column: pa.ChunkedArray) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def reserved_mib(mem_capacity: Any) -> Any:
    """OpenDC's reading of a task's `mem_capacity`: a thousandth of it, rounded, is taken as MiB."""
    return (mem_capacity + 500) // 1000


def tasks_from_records(tasks: Sequence[Task], sequence: Iterable[int] | None = None) -> pa.Table:
    return tasks_table(
        task_id=[str(task.id) for task in tasks],
        job_id=[None if task.job_id is None else str(task.job_id) for task in tasks],
        one_per_host=[task.one_per_host for task in tasks],
        sequence=list(range(len(tasks)) if sequence is None else sequence),
        submission_ms=[to_ms(task.submission_time) for task in tasks],
        release_ms=[to_ms(task.release_time or task.submission_time) for task in tasks],
        cpu_count=[task.cpu_count for task in tasks],
        memory_mib=[reserved_mib(task.mem_capacity) for task in tasks],
        cpu_sensitivity=[task.cpu_sensitivity for task in tasks],
        scheduling_class=[task.scheduling_class or infer_class(task.affinity) for task in tasks],
        skip_reason=[task.skip_reason for task in tasks],
        node=[task.node for task in tasks],
        partition=[task.partition for task in tasks],
        still_running=[task.still_running for task in tasks],
        fragment_counts=[len(task.fragments) for task in tasks],
        durations_ms=[fragment.duration for task in tasks for fragment in task.fragments],
        usages_mhz=[fragment.cpu_usage for task in tasks for fragment in task.fragments],
    )


def readings_from_records(records: Sequence[Consumption]) -> pa.Table:
    readings = [record for record in records if record.is_reading]
    nodes, node_w = node_columns_from_records([reading.nodes for reading in readings])
    return table_of(
        READINGS,
        time_ms=[to_ms(reading.timestamp) for reading in readings],
        power_w=[reading.power_draw for reading in readings],
        averaged=[reading.averaged for reading in readings],
        nodes=nodes,
        node_w=node_w,
    )


def loads_from_records(records: Sequence[Consumption]) -> pa.Table:
    loaded = [record for record in records if record.cpu_load]
    nodes, cpu_load = node_columns_from_records([record.cpu_load for record in loaded])
    times_ms = [to_ms(record.timestamp) for record in loaded]
    return table_of(LOADS, time_ms=times_ms, nodes=nodes, cpu_load=cpu_load)


def controls_from_records(controls: Sequence[Control]) -> pa.Table:
    return table_of(
        CONTROLS,
        time_ms=[control.timestamp and to_ms(control.timestamp) for control in controls],
        node=[control.node for control in controls],
        cap_w=[control.cap_watts for control in controls],
        throttle_pct=[
            None if control.cap_watts else min(max(control.throttle_pct or 0, 0), 100) for control in controls
        ],
    )


def rows_between(table: pa.Table, column: str, begin_ms: int, end_ms: int) -> pa.Table:
    """The rows in [begin, end) of a table that is sorted by `column`."""
    first, last = np.searchsorted(table[column].to_numpy(), [begin_ms, end_ms])
    return table.slice(first, last - first)


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    index = table.schema.get_field_index(name)
    return table.set_column(index, table.field(index), pa.array(values, table.field(index).type))
