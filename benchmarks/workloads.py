"""Generated workloads that stress one thing each."""

import numpy as np

from shadowatt.models import Topology
from shadowatt.models.inputs.tables import READINGS, table_of, tasks_table
from shadowatt.models.twin.synthetic import START_MS, Recording
from shadowatt.models.units import DAY_MS, HOUR_MS, SECOND_MS

_CORES, _CORE_MHZ, _FRAGMENT_MS = 16, 2100, 30 * SECOND_MS


def long_queue(tasks: int = 100_000, hosts: int = 100) -> Recording:
    """Tasks of 0.5 to 2 minutes that all arrive within an hour, several times faster than they can run."""
    return _recording(hosts, tasks, HOUR_MS, fragments=(1, 4), cores=[1, 2, 4, 8, 16])


def busy_site(weeks: float = 1, hosts: int = 277) -> Recording:
    """As dense as the SURF week: whole-node tasks whose load changes every 30 s, under a 30 s meter."""
    span_ms = round(weeks * 7 * DAY_MS)
    recording = _recording(hosts, round(23 * hosts * weeks), span_ms, fragments=(1, 730), cores=[_CORES])
    times_ms = START_MS + np.arange(_FRAGMENT_MS, span_ms, _FRAGMENT_MS)
    watts = np.random.default_rng(1).normal(80 * hosts, hosts, len(times_ms))
    meter = table_of(READINGS, time_ms=times_ms, power_w=watts, averaged=False)
    return Recording(recording.topology, recording.tasks, meter)


def _recording(
    hosts: int, count: int, span_ms: int, fragments: tuple[int, int], cores: list[int]
) -> Recording:
    random = np.random.default_rng(0)
    counts, task_cores = random.integers(*fragments, count, endpoint=True), random.choice(cores, count)
    tasks = tasks_table(
        task_id=np.arange(count).astype(str),
        submission_ms=START_MS + np.sort(random.integers(0, span_ms // SECOND_MS, count)) * SECOND_MS,
        cpu_count=task_cores.astype(float),
        memory_mib=1024 * task_cores,
        fragment_counts=counts,
        durations_ms=np.full(counts.sum(), _FRAGMENT_MS),
        usages_mhz=np.repeat(task_cores, counts) * random.integers(1, _CORE_MHZ, counts.sum()),
    )
    host = {
        "count": hosts,
        "cpu": {"coreCount": _CORES, "coreSpeed": _CORE_MHZ},
        "memory": {"memorySize": "128 GiB"},
        "cpuPowerModel": {"modelType": "mse", "idlePower": 25, "maxPower": 174, "calibrationFactor": 4},
    }
    return Recording(Topology.model_validate({"clusters": [{"hosts": [host]}]}), tasks)
