"""How a scenario's hosts inherit the curves that were calibrated for the baseline's."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..inputs.scenario import Scenario
from ..jit import Array
from ..simulator.hardware.curves import Curves
from ..simulator.hardware.fleet import Fleet, Group
from ..site.keys import type_key
from ..site.topology import PowerModel

_ENDS = {"idlePower": "idle_w", "maxPower": "max_w"}


class _Curve(NamedTuple):
    """Of a group's hosts, or of their GPUs."""

    group: Group
    type: int
    key: str  # Of its model, within a host.

    @property
    def model(self) -> PowerModel:
        return self.group.host.cpu_power_model if self.key == "cpuPowerModel" else self.group.host.gpu_model


@dataclass(frozen=True)
class Inheritance:
    scenario: Scenario
    fleet: Fleet  # The scenario's.
    baseline: Fleet

    @cached_property
    def parents(self) -> dict[int, tuple[_Curve, int]]:
        """For each of the scenario's types that inherits: one of its curves, and the baseline's type."""
        lineage: dict[Hashable, int] = {}
        for curve in _curves(self.baseline):
            for key in _kinships(curve, moved=False) + _kinships(curve, moved=True):
                lineage.setdefault(key, curve.type)
        parents: dict[int, tuple[_Curve, int]] = {}
        # A group that is changed to be like another takes that one's curve, and not the other way round.
        for curve in sorted(_curves(self.fleet), key=lambda curve: self._is_new(curve.group)):
            kin = [key for key in _kinships(curve, moved=bool(self._moved(curve))) if key in lineage]
            if kin and curve.key not in self.scenario.changed_paths(curve.group.host):
                parents.setdefault(curve.type, (curve, lineage[kin[0]]))
        return parents

    def _moved(self, curve: _Curve) -> dict[str, str]:
        """The ends of a curve that the scenario changes, by their paths."""
        changed = self.scenario.changed_paths(curve.group.host)
        return {path: end for name, end in _ENDS.items() if (path := f"{curve.key}.{name}") in changed}

    @property
    def own_models(self) -> list[str]:
        """The host groups that inherit nothing, for themselves or their GPUs."""
        return sorted({each.group.host.name for each in _curves(self.fleet) if each.type not in self.parents})

    @property
    def resized(self) -> list[str]:
        """The host groups that inherit the watts of a host with another capacity."""
        own_mhz, parents_mhz = (
            fleet.curves.table["capacity_mhz"][0] for fleet in (self.fleet, self.baseline)
        )
        resized = {
            index for index, (_, parent) in self.parents.items() if own_mhz[index] != parents_mhz[parent]
        }
        return sorted({curve.group.host.name for curve in _curves(self.fleet) if curve.type in resized})

    def curves(self, calibrated: Curves) -> Curves:
        """A change to idlePower or maxPower moves that end of the calibrated curve, and keeps its shape."""
        spec, configured = self.scenario.spec, self.fleet.curves.table
        table = np.repeat(configured, len(calibrated.from_ms), axis=0)
        for index, (curve, parent) in self.parents.items():
            column = table[:, index]
            column[:] = calibrated.table[:, parent]
            column["capacity_mhz"] *= configured["capacity_mhz"][0, index]
            column["capacity_mhz"] /= self.baseline.curves.table["capacity_mhz"][0, parent]
            for path, end in self._moved(curve).items():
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


def _curves(fleet: Fleet) -> list[_Curve]:
    return [
        _Curve(group, index, key)
        for key, types in [("cpuPowerModel", fleet.group_types), ("gpuPowerModel", fleet.group_gpu_types)]
        for group, index in zip(fleet.groups, types.tolist(), strict=True)
        if index >= 0
    ]


def _kinships(curve: _Curve, moved: bool) -> list[Hashable]:
    """What a parent has in common with a curve, closest first. If its ends were `moved`, they may differ."""
    group, model = (
        curve.group,
        curve.model.model_dump_json(exclude={"idle_power", "max_power"} if moved else None),
    )
    traits = group.identity, group.host.name, (group.host.cores, group.host.cpu.core_speed), None
    return [(curve.key, model, trait) for trait in traits]
