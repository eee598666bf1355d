"""What a task adds to its host's power by the configured models. Only the proportions matter."""

from dataclasses import dataclass

import numpy as np

from ..simulator.hardware.fleet import Fleet
from .steps import Floats, Ints


@dataclass(frozen=True)
class TaskWatts:
    """The arrays are by host. Their last entry is the site's mean, for a task that has no host yet."""

    core_w: Floats
    gpu_w: Floats
    core_mhz: Floats
    capacity_w: float

    @classmethod
    def of(cls, fleet: Fleet) -> "TaskWatts":
        curves, groups = fleet.curves.table[0], fleet.host_groups
        range_w = np.maximum(curves["max_w"] - curves["idle_w"], 1.0)
        cores, gpus = np.array([group.host.cores for group in fleet.groups])[groups], fleet.group_gpus[groups]
        cpus_w, gpus_w = range_w[fleet.host_types], range_w[fleet.group_gpu_types[groups]] * gpus
        totals = (cpus_w, cores), (gpus_w, gpus), (curves["capacity_mhz"][fleet.host_types], cores)
        core_w, gpu_w, core_mhz = (
            np.append(total, total.sum()) / np.maximum(np.append(count, count.sum()), 1)
            for total, count in totals
        )
        return cls(core_w, gpu_w, core_mhz, float((cpus_w + gpus_w)[~fleet.retired].sum()))

    def at_full_load(self, hosts: Ints, cores: Floats, gpus: Floats) -> Floats:
        return cores * self.core_w[hosts] + gpus * self.gpu_w[hosts]

    def at_load(
        self, hosts: Ints, cores: Floats, gpus: Floats, usage_mhz: Floats, gpu_load: Floats
    ) -> Floats:
        """By the root of the load, since power rises fastest at low load."""
        load = usage_mhz / np.maximum(cores * self.core_mhz[hosts], 1e-9)
        return self.at_full_load(hosts, cores * np.sqrt(load.clip(0, 1)), gpus * np.sqrt(gpu_load.clip(0, 1)))
