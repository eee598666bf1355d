"""A what-if question: what it changes, and the topology that results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated

import pyarrow as pa

from ..codec import stored
from ..errors import InputError, suggestion
from ..site.carbon import CarbonTrace
from ..site.price import PriceTrace
from ..site.properties import map_hosts, scaled, with_checked_properties, with_properties
from ..site.site import Site
from ..site.topology import Host, Topology
from .caps import Cap, control_caps, written_caps
from .refusals import refusals
from .scenario_spec import ScenarioSpec
from .tables import CONTROLS

__all__ = ["REFERENCE", "Scenario", "ScenarioSpec"]

REFERENCE = "reference"
_HEADROOM = "frequencyControl.raplHeadW"


@stored
@dataclass(frozen=True)
class Scenario:
    """A ScenarioSpec with the files that it names already read."""

    spec: ScenarioSpec
    site: Site | None = None  # From `topology`, with only the traces that it names itself.
    carbon: CarbonTrace | None = None
    controls: Annotated[pa.Table | None, CONTROLS] = None
    price: PriceTrace | None = None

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
        price = self.price or baseline.price
        if price and baseline.price and not price.currency:
            price = replace(price, currency=baseline.price.currency)
        return Site(topology, self._carbon(topology, baseline), price, self.spec.pue or baseline.pue)

    def changed_paths(self, host: Host) -> set[str]:
        """The properties of a host group that it sets or scales."""
        chosen = self.spec.hosts is None or host.name in self.spec.hosts
        paths = {*self.spec.set, *self.spec.scale} if chosen else set()
        # Unless they are named, groups without GPUs are passed over by a change to GPUs.
        has_gpus = host.gpus or self.spec.hosts or paths & {"gpu", "gpu.count"} & self.spec.set.keys()
        return paths if has_gpus else {path for path in paths if not path.startswith("gpu")}

    def _changed(self, host: Host, source: str) -> Host:
        if paths := self.changed_paths(host):
            values, factors = (
                {p: v for p, v in each.items() if p in paths} for each in (self.spec.set, self.spec.scale)
            )
            host = scaled(with_checked_properties(host, values, source), factors, source)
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
        """Refuses a scenario that names what the site lacks, or that the model cannot express."""
        site = self.applied_to(baseline)
        for reason in chain(self._unknown_names(site.topology), refusals(self.spec, site, baseline)):
            raise InputError(f"scenario {self.name}: {reason}")
        for cap in self.caps(site.topology, baseline.topology):
            if reason := cap.refusal(cap.host.gpu_model.range_w[0] if cap.of_gpus else cap.host.range_w[0]):
                raise InputError(f"scenario {self.name}: {reason}")

    def caps(self, topology: Topology, baseline: Topology) -> list[Cap]:
        """Those of its topology and its controls that the baseline does not have as well."""
        inherited = {cap.key for cap in written_caps(baseline)}
        return [cap for cap in written_caps(topology) if cap.key not in inherited] + self._control_caps(
            topology
        )

    def _unknown_names(self, topology: Topology) -> Iterator[str]:
        for column, noun in [("node", "host"), ("group", "host group")] if self.controls else []:
            known = dict.fromkeys(
                topology.host_names() if column == "node" else (h.name for h in topology.hosts())
            )
            for name in self.controls[column].drop_null().unique().to_pylist() if self.controls else []:
                if name not in known:
                    yield f"there is no {noun} {name!r}; {suggestion(name, known)}"

    def warnings(self, topology: Topology) -> list[str]:
        """What has no effect in its topology and its controls, or not the effect that it seems to have."""
        found = topology.warnings() + [
            f"host {cap.host.name}: the cap of {cap.watts:g} W is clamped to {cap.clamped_w:g} W"
            for cap in self._control_caps(topology)
            if cap.clamped_w != cap.watts
        ]
        if self.spec.hosts and not (self.spec.set or self.spec.scale):
            found.append("`hosts` has no effect without `set` or `scale`; a control names its host in `node`")
        return list(dict.fromkeys(found))

    def _control_caps(self, topology: Topology) -> list[Cap]:
        return control_caps(self.controls, topology) if self.controls else []
