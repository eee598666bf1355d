"""OpenDC's tables. It refuses inputs with nullable columns, and keeps its outputs in 32-bit floats."""

import pyarrow as pa

_INT, _LONG, _FLOAT, _TEXT = pa.int32(), pa.int64(), pa.float32(), pa.string()


def _required(**columns: pa.DataType) -> list[pa.Field]:
    return [pa.field(name, kind, nullable=False) for name, kind in columns.items()]


def _optional(kind: pa.DataType, *names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names]


def _output(*fields: pa.Field) -> pa.Schema:
    return pa.schema([*_required(timestamp=_LONG, timestamp_absolute=_LONG), *fields])


def _times(device: str) -> list[pa.Field]:
    return _optional(_LONG, *(f"{device}_time_{kind}" for kind in ("active", "idle", "steal", "lost")))


TASK_INPUT = pa.schema(
    _required(
        id=_INT,
        submission_time=_LONG,
        duration=_LONG,
        cpu_count=_INT,
        cpu_capacity=pa.float64(),
        mem_capacity=_LONG,
    )
)
NAMED_TASK_INPUT = pa.schema([*TASK_INPUT, *_required(name=_TEXT)])
FRAGMENT_INPUT = pa.schema(_required(id=_INT, duration=_LONG, cpu_count=_INT, cpu_usage=pa.float64()))
CARBON_INPUT = pa.schema(_required(timestamp=pa.timestamp("ms"), carbon_intensity=pa.float64()))

OUTPUTS = {
    "powerSource": _output(
        *_required(source_name=_TEXT, cluster_name=_TEXT, power_draw=_FLOAT, energy_usage=_FLOAT),
        *_required(carbon_intensity=_FLOAT, carbon_emission=_FLOAT),
    ),
    "service": _output(
        *_required(hosts_up=_INT, hosts_down=_INT, tasks_total=_INT, tasks_pending=_INT, tasks_active=_INT),
        *_required(tasks_completed=_INT, tasks_terminated=_INT),
    ),
    "host": _output(
        *_required(host_name=_TEXT, cluster_name=_TEXT, core_count=_INT, mem_capacity=_LONG),
        *_required(tasks_terminated=_INT, tasks_running=_INT, tasks_error=_INT, tasks_invalid=_INT),
        *_required(cpu_capacity=_FLOAT, cpu_usage=_FLOAT, cpu_demand=_FLOAT, cpu_utilization=_FLOAT),
        *(field.with_nullable(False) for field in _times("cpu")),
        *_required(power_draw=_FLOAT, energy_usage=_FLOAT, embodied_carbon=_FLOAT),
        *_required(uptime=_LONG, downtime=_LONG),
        *_optional(_LONG, "boot_time"),
    ),
    "task": _output(
        *_required(task_id=_INT, task_name=_TEXT, host_name=_TEXT, mem_capacity=_LONG, cpu_count=_INT),
        *_required(cpu_limit=_FLOAT, cpu_usage=_FLOAT, cpu_demand=_FLOAT),
        *_times("cpu"),
        *_optional(_INT, "gpu_count"),
        *_optional(_FLOAT, "gpu_limit", "gpu_usage", "gpu_demand"),
        *_times("gpu"),
        *_required(uptime=_LONG, downtime=_LONG, num_failures=_LONG, num_pauses=_LONG),
        *_optional(_LONG, "schedule_time", "submission_time", "finish_time"),
        *_optional(_TEXT, "task_state"),
    ),
}
