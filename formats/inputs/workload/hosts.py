"""The topology's hosts, looked up by the nodes and partitions that a workload names."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....models.site.hostlist import NodeIndex
from ....models.site.topology import Host, Topology
from ...parsing.findings import Findings, counted
from ...parsing.source_table import Floats, to_numpy


def most_cores(groups: Sequence[Host]) -> float:
    return max(host.cores for host in groups)


def widest_task_cores(groups: Sequence[Host]) -> float:
    """The size of task with which a job can be widest."""
    hosts_of_size: Counter[int] = Counter()
    for host in groups:
        hosts_of_size[host.cores] += host.count
    sizes = np.array(sorted(hosts_of_size, reverse=True))
    return sizes[(sizes * np.cumsum([hosts_of_size[size] for size in sizes])).argmax()]


class Hosts:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.groups = list(topology.hosts())

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.topology.host_names() if self.topology.has_names else [])

    def numbers(self, nodes: Any) -> NDArray[np.intp]:
        """The host that each label names. -1 is none."""
        encoded = nodes.dictionary_encode()
        found = map(self._index.number_of, encoded.dictionary.to_pylist())
        numbers = np.array([*(-1 if number is None else number for number in found), -1], np.intp)
        return numbers[to_numpy(encoded.indices.fill_null(-1))]

    def names(self, numbers: NDArray[np.intp]) -> Any:
        return pa.array(self._index.names, pa.string()).take(pa.array(numbers, mask=numbers < 0))

    def by_number(self, numbers: NDArray[np.intp], measure: Callable[[Host], float]) -> Floats:
        """NaN where there is no host."""
        values = np.repeat([measure(host) for host in self.groups], [host.count for host in self.groups])
        return np.append(values, np.nan)[numbers]

    def serving(self, partition: str | None) -> list[Host]:
        """The groups on which a job may be placed. Several partitions are separated by commas."""
        names = set(partition.split(",")) if partition else None
        return [host for host in self.groups if not (names and host.partitions) or names & {*host.partitions}]

    def by_partition(self, partitions: Any, measure: Callable[[Sequence[Host]], float]) -> Floats:
        """A measure of each partition's groups, and of all groups for a partition that has none."""
        encoded = partitions.fill_null("").dictionary_encode()
        values = [measure(self.serving(name) or self.groups) for name in encoded.dictionary.to_pylist()]
        return np.array(values, float)[to_numpy(encoded.indices)]

    def review_gpus(self, gpus: Floats, core_hours: Floats, source: str, findings: Findings) -> None:
        """The arrays are by task."""
        if (on_gpus := gpus > 0).any() and not any(host.gpus for host in self.groups):
            share = core_hours[on_gpus].sum() / (core_hours.sum() or 1)
            findings.warnings.append(
                f"{source}: GPUs are not simulated, since no host group has any, but are used by "
                f"{counted(on_gpus.sum(), 'task')} with {share:.1%} "
                "of the core-hours; give those hosts `gpu` and `gpuPowerModel` or, if the meter does not "
                "cover them, leave their jobs out with --partition"
            )

    def mean_core_mhz(self, partition: str | None, findings: Findings) -> float:
        """One speed for all of a partition's hosts, for a task whose host is not known until it is placed."""
        groups = self.serving(partition) or self.groups
        mean_mhz = sum(h.count * h.capacity_mhz for h in groups) / sum(h.count * h.cores for h in groups)
        if len({host.cpu.core_speed for host in groups}) > 1:
            which = f" in partition {partition}" if len(groups) < len(self.groups) else ""
            findings.notes.append(
                f"hosts{which} differ in speed, so a busy core is taken as their mean, {mean_mhz:,.0f} MHz"
            )
        return mean_mhz

    def core_mhz(self, numbers: NDArray[np.intp], partitions: Any, findings: Findings) -> Floats:
        """The speed of each task's own host, or else the mean of its partition."""
        speeds_mhz = self.by_number(numbers, lambda host: host.cpu.core_speed)
        encoded = partitions.filter(numbers < 0).fill_null("").dictionary_encode()
        means_mhz = [self.mean_core_mhz(name, findings) for name in encoded.dictionary.to_pylist()]
        speeds_mhz[numbers < 0] = np.array(means_mhz)[to_numpy(encoded.indices)]
        return speeds_mhz
