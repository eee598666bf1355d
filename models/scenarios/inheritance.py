"""How a scenario's hosts inherit the curves that were calibrated for the baseline's."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..inputs.scenario import Scenario
from ..jit import Array
from ..simulator.hardware.curves import Curves
from ..simulator.hardware.fleet import Fleet, Group
from ..site.keys import type_key
from ..site.topology import Host

_ENDS = {"cpuPowerModel.idlePower": "idle_w", "cpuPowerModel.maxPower": "max_w"}


@dataclass(frozen=True)
class Inheritance:
    scenario: Scenario
    fleet: Fleet  # The scenario's.
    baseline: Fleet

    @cached_property
    def parents(self) -> dict[int, tuple[Host, int]]:
        """For each of the scenario's host types that inherits: one of its hosts, and the baseline's type."""
        lineage: dict[Hashable, int] = {}
        for group, parent in _typed_groups(self.baseline):
            for key in _kinships(group, moved=False) + _kinships(group, moved=True):
                lineage.setdefault(key, parent)
        parents: dict[int, tuple[Host, int]] = {}
        # A group that is changed to be like another takes that one's curve, and not the other way round.
        for group, index in sorted(_typed_groups(self.fleet), key=lambda pair: self._is_new(pair[0])):
            changed = self.scenario.changed_paths(group.host)
            kin = [key for key in _kinships(group, moved=bool(changed & _ENDS.keys())) if key in lineage]
            if kin and "cpuPowerModel" not in changed:
                parents.setdefault(index, (group.host, lineage[kin[0]]))
        return parents

    @property
    def own_models(self) -> list[str]:
        """The host groups that inherit nothing."""
        return sorted(
            {group.host.name for group, index in _typed_groups(self.fleet) if index not in self.parents}
        )

    @property
    def resized(self) -> list[str]:
        """The host groups that inherit the watts of a host with another capacity."""
        capacities_mhz = self.baseline.curves.table["capacity_mhz"][0]
        return sorted(
            {
                group.host.name
                for group, index in _typed_groups(self.fleet)
                if index in self.parents and group.host.capacity_mhz != capacities_mhz[self.parents[index][1]]
            }
        )

    def curves(self, calibrated: Curves) -> Curves:
        """A change to idlePower or maxPower moves that end of the calibrated curve, and keeps its shape."""
        spec, configured = self.scenario.spec, self.fleet.curves.table
        table = np.repeat(configured, len(calibrated.from_ms), axis=0)
        for index, (host, parent) in self.parents.items():
            column = table[:, index]
            column[:] = calibrated.table[:, parent]
            column["capacity_mhz"] *= host.capacity_mhz
            column["capacity_mhz"] /= self.baseline.curves.table["capacity_mhz"][0, parent]
            for path in self.scenario.changed_paths(host) & _ENDS.keys():
                end = _ENDS[path]
                column[end] = (
                    configured[end][0, index] if path in spec.set else column[end] * spec.scale[path]
                )
            column["max_w"] = np.maximum(column["max_w"], column["idle_w"])
        return Curves(calibrated.from_ms, table, self._overhead(calibrated.overhead_w))

    def _overhead(self, overhead_w: Array) -> Array:
        """Load that is no host stays, whatever happens to the hosts, unless the scenario declares its own."""
        fleet = self.fleet
        inherited_w = np.repeat(fleet.curves.overhead_w, len(overhead_w), axis=0)
        open_clusters = np.flatnonzero(np.isnan(fleet.declared_overhead_w)).tolist()
        for number, name in enumerate(self.baseline.clusters):
            heirs = [fleet.clusters.index(name)] if name in fleet.clusters else open_clusters
            if heirs and heirs[0] in open_clusters:
                inherited_w[:, heirs[0]] += overhead_w[:, number]
        return inherited_w

    def _is_new(self, group: Group) -> bool:
        return type_key(group.host) != self._baseline_types.get(group.identity)

    @cached_property
    def _baseline_types(self) -> dict[Hashable, str]:
        return {group.identity: type_key(group.host) for group in self.baseline.groups}


def _typed_groups(fleet: Fleet) -> list[tuple[Group, int]]:
    return list(zip(fleet.groups, fleet.group_types.tolist(), strict=True))


def _kinships(group: Group, moved: bool) -> list[Hashable]:
    """What a parent has in common with a group, closest first. If its ends were `moved`, they may differ."""
    host = group.host
    model = host.cpu_power_model.model_dump_json(exclude={"idle_power", "max_power"} if moved else None)
    return [(model, trait) for trait in (group.identity, host.name, (host.cores, host.cpu.core_speed), None)]
