"""A what-if question: what it changes, and the topology that results."""

from dataclasses import dataclass
from typing import Annotated, Any

import pyarrow as pa
from pydantic import Field, field_validator

from ..codec import stored
from ..errors import InputError, Schema, suggestion
from ..rules import Contention, Policy
from ..site.carbon import CarbonTrace
from ..site.properties import map_hosts, scaled, with_checked_properties, with_properties
from ..site.site import Site
from ..site.topology import FrequencyControl, Host, Topology
from .names import PlainName
from .records import Control
from .tables import CONTROLS

REFERENCE = "reference"
_HEADROOM = "frequencyControl.raplHeadW"


@stored
class ScenarioSpec(Schema):
    """One entry of a scenarios file, or one message on `sim.scenarios`."""

    name: PlainName
    hosts: list[str] | None = Field(default=None, min_length=1)
    """The host groups that `set` and `scale` change; all by default."""
    set: dict[str, Any] = Field(default_factory=dict)
    """New values, by dotted path within a host."""
    scale: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Factors, by dotted path within a host."""
    topology: str | Topology | None = None
    """Other hardware: a file, or the topology itself."""
    carbon: Annotated[float, Field(ge=0)] | str | None = None
    """Another grid: a file, or one constant in gCO2/kWh."""
    controls: str | list[Control] | None = None
    """Caps and throttles in place of the baseline's: a file, or the controls themselves."""
    policy: Policy | None = None
    contention: Contention | None = None
    """Whether demand that a host cannot serve is dropped or stretches its task."""

    @field_validator("hosts", mode="before")
    @classmethod
    def _one_or_many(cls, hosts: Any) -> Any:
        return [hosts] if isinstance(hosts, str | int) else hosts


@stored
@dataclass(frozen=True)
class Scenario:
    """A ScenarioSpec with the files that it names already read."""

    spec: ScenarioSpec
    site: Site | None = None  # From `topology`, with only the traces that it names itself.
    carbon: CarbonTrace | None = None
    controls: Annotated[pa.Table | None, CONTROLS] = None

    @property
    def name(self) -> str:
        return self.spec.name

    def applied_to(self, baseline: Site) -> Site:
        """The scenario's site. Raises InputError where the scenario does not fit the baseline."""
        source = f"scenario {self.name}"
        topology = (self.site or baseline).topology
        groups = [host.name for host in topology.hosts()]
        for name in self.spec.hosts or []:
            if name not in groups:
                raise InputError(f"{source}: there is no host group {name!r}; {suggestion(name, groups)}")
        topology = map_hosts(topology, lambda host: self._changed(host, source), source)
        return Site(topology, self._carbon(topology, baseline))

    def changed_paths(self, host: Host) -> set[str]:
        """The properties of a host group that it sets or scales."""
        chosen = self.spec.hosts is None or host.name in self.spec.hosts
        return {*self.spec.set, *self.spec.scale} if chosen else set()

    def _changed(self, host: Host, source: str) -> Host:
        if paths := self.changed_paths(host):
            host = scaled(with_checked_properties(host, self.spec.set, source), self.spec.scale, source)
        if host.frequency_control is None or _HEADROOM in paths:
            return host
        own_control = self.site is not None or "frequencyControl" in paths
        if own_control and "rapl_head_w" in host.frequency_control.model_fields_set:
            return host
        # The final clip would report a saving that no frequency delivers.
        return with_properties(host, {_HEADROOM: None}, source)

    def _carbon(self, topology: Topology, baseline: Site) -> dict[str, CarbonTrace]:
        names = topology.cluster_names()
        if self.carbon:
            return dict.fromkeys(names, self.carbon)
        if self.site is None:
            return baseline.carbon
        # New hardware stays on the site's grid unless it names another.
        same_grid = next(iter(baseline.carbon.values()), None)
        traces = {name: self.site.carbon.get(name) or baseline.carbon.get(name, same_grid) for name in names}
        return {name: trace for name, trace in traces.items() if trace}

    def check(self, baseline: Site) -> None:
        """Refuses a scenario that names what the site lacks, or whose cap no host could meet."""
        topology = self.applied_to(baseline).topology
        names = dict.fromkeys(topology.host_names() if self.controls else [])
        for node in self.controls["node"].drop_null().unique().to_pylist() if self.controls else []:
            if node not in names:
                raise InputError(
                    f"scenario {self.name}: there is no host {node!r}; {suggestion(node, names)}"
                )
        inherited = {_cap_and_idle(*capped) for capped in _written_caps(baseline.topology)}
        written = [capped for capped in _written_caps(topology) if _cap_and_idle(*capped) not in inherited]
        for host, cap_w in written + self._control_caps(topology):
            idle_w = host.cpu_power_model.range_w[0]
            if min(cap_w, _clamped(host, cap_w)) <= idle_w:
                raise InputError(
                    f"scenario {self.name}: a cap of {cap_w:g} W is at or below the idle power of host "
                    f"{host.name} ({idle_w:g} W), which no frequency can reach; choose a higher cap"
                )

    def warnings(self, topology: Topology) -> list[str]:
        """What has no effect in its topology and its controls, or not the effect that it seems to have."""
        found = topology.warnings() + [
            f"host {host.name}: the cap of {cap_w:g} W is clamped to {_clamped(host, cap_w):g} W"
            for host, cap_w in self._control_caps(topology)
            if _clamped(host, cap_w) != cap_w
        ]
        if self.spec.hosts and not (self.spec.set or self.spec.scale):
            found.append("`hosts` has no effect without `set` or `scale`; a control names its host in `node`")
        return list(dict.fromkeys(found))

    def _control_caps(self, topology: Topology) -> list[tuple[Host, float]]:
        if not self.controls:
            return []
        asked = dict.fromkeys(
            zip(self.controls["node"].to_pylist(), self.controls["cap_w"].to_pylist(), strict=True)
        )
        hosts = (host for host in topology.hosts() for _ in range(host.count))
        by_name = {name: [host] for name, host in zip(topology.host_names(), hosts, strict=True)}
        return [
            (host, cap_w)
            for node, cap_w in asked
            for host in (topology.hosts() if node is None else by_name.get(node, []))
            if cap_w is not None
        ]


def _written_caps(topology: Topology) -> list[tuple[Host, float]]:
    return [(host, control.cap_watts) for host in topology.hosts() if (control := host.frequency_control)]


def _cap_and_idle(host: Host, cap_w: float) -> tuple[str, float, float]:
    return host.name, min(cap_w, _clamped(host, cap_w)), host.cpu_power_model.range_w[0]


def _clamped(host: Host, cap_w: float) -> float:
    return (host.frequency_control or FrequencyControl()).clamp(cap_w)
