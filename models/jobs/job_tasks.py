"""The tasks that one run of a job becomes: one for each of its nodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..inputs.tables import TASKS
from ..limits import MAX_GPUS_PER_HOST, MAX_JOB_HOSTS
from ..site.hostlist import NodeIndex, expand
from ..site.topology import Host, Topology
from .like_jobs import Event

Row = dict[str, Any]


@dataclass(frozen=True)
class Shares:
    """A job's parts, by task."""

    nodes: list[str | None]
    cores: list[float]
    core_mhz: list[float]


@dataclass(frozen=True)
class Splitter:
    topology: Topology
    threads_per_core: int

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.topology.host_names() if self.topology.has_names else [])

    @cached_property
    def _hosts(self) -> list[Host]:
        return list(self.topology.groups_by_host().values())

    @cached_property
    def _by_partition(self) -> dict[str | None, tuple[int, float]]:
        return {}

    def shares(self, job: Event, on_its_nodes: bool) -> Shares:
        """Nodes share a job's cores by their size. A job that states none has all of theirs."""
        largest, mean_mhz = self._typical(job["partition"])
        cores = job["cpus"] / self.threads_per_core
        names = expand(job["nodes"]) if job["nodes"] else []
        if not (names and on_its_nodes and self._index.names):
            count = max(job["node_count"] or len(names), math.ceil(cores / largest), 1)
            count = min(count, max(self.topology.total_hosts + 1, MAX_JOB_HOSTS))
            each = cores / count if cores else largest
            return Shares([None] * count, [math.floor(each * 1000) / 1000] * count, [mean_mhz] * count)
        hosts = [None if (n := self._index.number_of(name)) is None else self._hosts[n] for name in names]
        sizes = [host.cores if host else largest for host in hosts]
        share = min(cores / sum(sizes), 1) or 1
        speeds_mhz = [host.cpu.core_speed if host else mean_mhz for host in hosts]
        return Shares(
            list(names), [math.floor(size * share * 1000 + 1e-6) / 1000 for size in sizes], speeds_mhz
        )

    def _typical(self, partition: str | None) -> tuple[int, float]:
        """The cores of the partition's largest host, and the mean speed of its cores."""
        if partition not in self._by_partition:
            wanted, hosts = set((partition or "").split(",")), list(self.topology.hosts())
            hosts = [host for host in hosts if not host.partitions or wanted & {*host.partitions}] or hosts
            mean_mhz = sum(h.count * h.capacity_mhz for h in hosts) / sum(h.count * h.cores for h in hosts)
            self._by_partition[partition] = max(host.cores for host in hosts), mean_mhz
        return self._by_partition[partition]


def task_rows(
    job: Event, run_id: str, shares: Shares, cpu_load: float, run_ms: int, **columns: Any
) -> list[Row]:
    count = len(shares.cores)
    gpus, more_gpus = divmod(job["gpus"], count)
    common = {name: job[name] for name in ("user", "account", "partition", "time_limit_ms", "gpu_load")}
    common |= {"job_id": run_id, "event_id": run_id, "one_per_host": count > 1, "durations_ms": [run_ms]}
    common |= {"memory_mib": round((job["memory_mib"] or 0) / count), "scheduling_class": "general"}
    return [
        {
            **common,
            "task_id": f"{run_id}/{place + 1}" if count > 1 else run_id,
            "node": node,
            "cpu_count": cores,
            "gpus": min(gpus + min(max(more_gpus - place, 0), 1), MAX_GPUS_PER_HOST),
            "usages_mhz": [cpu_load * cores * core_mhz],
            "still_running": False,
            **columns,
        }
        for place, (node, cores, core_mhz) in enumerate(
            zip(shares.nodes, shares.cores, shares.core_mhz, strict=True)
        )
    ]


def as_tasks(rows: list[Row]) -> pa.Table:
    return pa.Table.from_pylist(rows, TASKS)
