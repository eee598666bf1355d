"""Another run's curves, on this run's hosts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import to_json

from ..jit import Array
from ..simulator.hardware.curves import Curves, curves_of
from ..simulator.hardware.fleet import Fleet, gpu_as_host
from ..site.keys import type_key
from ..site.learned import Learned
from ..site.topology import Host


@dataclass(frozen=True)
class Inherited:
    learned: Learned
    fleet: Fleet

    @cached_property
    def parents(self) -> dict[int, Host]:
        """By host type, the learned group that its first group matches, or a stand-in for its GPUs."""
        groups = (self.fleet.groups[first] for first in self.fleet.first_groups.tolist())
        matches = (self.learned.match(group.cluster, group.host) for group in groups)
        return {
            index: gpu_as_host(parent) if is_gpu else parent
            for index, (parent, is_gpu) in enumerate(zip(matches, self.fleet.is_gpu_type, strict=True))
            if parent and (parent.gpus or not is_gpu)
        }

    @cached_property
    def curves(self) -> Curves:
        """A cluster that declares no overhead takes that of the learned one with its name."""
        fleet, topology = self.fleet, self.learned.topology
        table, types = fleet.curves.table.copy(), list(self.parents)
        table[0, types] = curves_of(list(self.parents.values()))
        table["capacity_mhz"] = fleet.curves.table["capacity_mhz"]
        by_name = dict(zip(topology.cluster_names(), topology.clusters, strict=True))
        learned_w = [by_name[name].overhead_w or 0.0 if name in by_name else 0.0 for name in fleet.clusters]
        overhead_w = np.where(np.isnan(fleet.declared_overhead_w), learned_w, fleet.declared_overhead_w)
        return replace(fleet.curves, table=table, overhead_w=overhead_w[None])

    def topology(self) -> str:
        written = self.fleet.site.topology.as_written()
        models = {
            index: parent.cpu_power_model.model_dump(mode="json", exclude_unset=True)
            for index, parent in self.parents.items()
        }
        write_models(written, self.fleet, models)
        for cluster, watts in zip(written["clusters"], self.curves.overhead_w[0].tolist(), strict=False):
            if watts:
                cluster["powerSource"] = (cluster.get("powerSource") or {}) | {"overheadWatts": watts}
        return to_json(written).decode()

    @cached_property
    def deviations_w(self) -> dict[int, Array]:
        """By host type, for those that have them: the plausible models' watts by model and knot."""
        table, hosts = self.learned.plausible, list(self.learned.topology.hosts())
        groups, of_gpus = table["host_group"].to_numpy(), table["of_gpus"].to_numpy()
        by_key = {
            type_key(gpu_as_host(hosts[group]) if is_gpu else hosts[group]): np.array(
                table.filter((groups == group) & (of_gpus == is_gpu))["deviation"].to_pylist()
            )
            for group, is_gpu in set(zip(groups.tolist(), of_gpus.tolist(), strict=True))
            if group < len(hosts)
        }
        return {
            index: by_key[key] for index, host in self.parents.items() if (key := type_key(host)) in by_key
        }

    def warnings(self) -> list[str]:
        fleet, source = self.fleet, self.learned.source
        groups = zip(fleet.groups, fleet.group_types.tolist(), strict=True)
        if unmatched := sorted({group.host.name for group, index in groups if index not in self.parents}):
            return [
                f"{source} has no host group with the name or the hardware of {', '.join(unmatched)}, which "
                "therefore starts from its configured power model"
            ]
        return []


def write_models(written: dict[str, Any], fleet: Fleet, models: dict[int, Any]) -> None:
    """Puts power models, by type, into the document of the fleet's topology."""
    hosts = (host for cluster in written["clusters"] for host in cluster["hosts"])
    for host, *types in zip(hosts, fleet.group_types.tolist(), fleet.group_gpu_types.tolist(), strict=False):
        keys = zip(("cpuPowerModel", "gpuPowerModel"), types, strict=True)
        host |= {key: models[index] for key, index in keys if index in models}
