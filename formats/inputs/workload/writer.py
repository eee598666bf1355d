"""Writing a workload folder in OpenDT's form."""

import numpy as np
import pyarrow as pa

from ....models.inputs.tables import fragments_of
from ....models.twin.synthetic import Recording
from ...run.segments import to_parquet
from ...run.writer import write_json
from ...storage import LOCAL, Storage

_TIME = pa.timestamp("ms", "UTC")


def write_workload(folder: str, recording: Recording, storage: Storage = LOCAL) -> None:
    tables = _tasks_and_fragments(
        recording.tasks, max(host.cpu.core_speed for host in recording.topology.hosts())
    )
    if readings := recording.readings:
        tables["consumption"] = pa.table(
            {"timestamp": readings["time_ms"].cast(_TIME), "power_draw": readings["power_w"]}
        )
    if carbon := recording.carbon:
        tables["carbon"] = pa.table(
            {"timestamp": pa.array(carbon.times_ms, _TIME), "carbon_intensity": carbon.grams_per_kwh}
        )
    for name, table in tables.items():
        storage.write(f"{folder}/{name}.parquet", to_parquet(table))
    write_json(f"{folder}/topology.json", recording.topology.as_written(), storage)


def _tasks_and_fragments(tasks: pa.Table, core_mhz: float) -> dict[str, pa.Table]:
    offsets, durations_ms, usages_mhz = fragments_of(tasks)
    owners = np.repeat(np.arange(len(tasks)), np.diff(offsets))
    cores = tasks["cpu_count"].cast(pa.int32())
    task_columns = {
        "id": tasks["task_id"],
        "submission_time": tasks["submission_ms"].cast(_TIME),
        "duration": np.diff(np.append(0, np.cumsum(durations_ms))[offsets]),
        "cpu_count": cores,
        "cpu_capacity": tasks["cpu_count"].to_numpy() * core_mhz,
        "mem_capacity": tasks["memory_mib"].to_numpy() * 1000,
    }
    for name in ("job_id", "node", "partition", "user", "account", "gpu_load"):
        if tasks[name].null_count < len(tasks):
            task_columns[name] = tasks[name]
    if tasks["gpus"].to_numpy().any():
        task_columns["gpu_count"] = tasks["gpus"]
    if tasks["one_per_host"].to_numpy().any():
        task_columns["one_per_host"] = tasks["one_per_host"]
    fragment_columns = {
        "id": tasks["task_id"].take(owners),
        "duration": durations_ms,
        "cpu_count": cores.take(owners),
        "cpu_usage": usages_mhz,
    }
    return {"tasks": pa.table(task_columns), "fragments": pa.table(fragment_columns)}
