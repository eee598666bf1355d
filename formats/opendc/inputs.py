"""An experiment as the files that OpenDC reads. Their paths count from the archive's folder."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...models.inputs.tables import fragments_of, table_of
from ...models.rules import Rules
from ...models.units import SECOND_MS
from . import columns
from .translation import CARBON_PATH, Experiment

EXPERIMENT_PATH = "input/experiment.json"
_TOPOLOGY_PATH = "input/topology.json"
# The weigher behind each of OpenDC's prefab policies. Its CoreMemInv equals CoreMem, and its VCpu takes no
# negative multiplier.
_WEIGHERS = {
    "Mem": ("Ram", 1),
    "MemInv": ("Ram", -1),
    "CoreMem": ("CoreRam", 1),
    "CoreMemInv": ("CoreRam", 1),
    "ActiveServers": ("InstanceCount", -1),
    "ActiveServersInv": ("InstanceCount", 1),
    "ProvisionedCores": ("VCpu", 1),
}


def input_files(experiment: Experiment, name: str, interval_ms: int) -> dict[str, Any]:
    """Tables and JSON documents, by path."""
    files = {
        EXPERIMENT_PATH: {
            "name": name,
            "outputFolder": "opendc-output",
            "topologies": [{"pathToFile": _TOPOLOGY_PATH}],
            "workloads": [{"pathToFile": "input", "type": "ComputeWorkload"}],
            "allocationPolicies": [_policy(experiment.rules)],
            "exportModels": [
                {"exportInterval": interval_ms // SECOND_MS, "filesToExport": [*columns.OUTPUTS]}
            ],
        },
        _TOPOLOGY_PATH: experiment.site.topology.as_written(),
        **_workload(experiment),
    }
    for trace in experiment.site.carbon.values():
        files[CARBON_PATH] = table_of(
            columns.CARBON_INPUT, timestamp=trace.times_ms, carbon_intensity=trace.grams_per_kwh
        )
    return files


def _policy(rules: Rules) -> dict[str, Any]:
    if rules == Rules(rules.policy):
        return {"type": "prefab", "policyName": rules.policy}
    weigher, multiplier = _WEIGHERS[rules.policy]
    return {
        "type": "filter",
        "filters": [
            {"type": "Compute"},
            {"type": "VCpu", "allocationRatio": rules.cpu_overcommit},
            {"type": "Ram", "allocationRatio": rules.memory_overcommit},
        ],
        "weighers": [{"type": weigher, "multiplier": float(multiplier)}],
    }


def _workload(experiment: Experiment) -> dict[str, pa.Table]:
    tasks = experiment.tasks
    offsets, durations_ms, usages_mhz = fragments_of(tasks)
    ids, cores = (tasks[name].cast(pa.int32()).to_numpy() for name in ("task_id", "cpu_count"))
    return {
        "input/tasks.parquet": table_of(
            columns.TASK_INPUT if experiment.names is None else columns.NAMED_TASK_INPUT,
            id=ids,
            name=experiment.names,
            submission_time=tasks["release_ms"],
            duration=np.diff(np.concatenate([[0], np.cumsum(durations_ms)])[offsets]),
            cpu_count=cores,
            cpu_capacity=cores * next(experiment.site.topology.hosts()).cpu.core_speed,
            mem_capacity=tasks["memory_mib"].to_numpy() * 1000,
        ),
        "input/fragments.parquet": table_of(
            columns.FRAGMENT_INPUT,
            id=np.repeat(ids, np.diff(offsets)),
            duration=durations_ms,
            cpu_count=np.repeat(cores, np.diff(offsets)),
            cpu_usage=usages_mhz,
        ),
    }
