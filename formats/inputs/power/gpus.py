"""Tables of the GPUs' load and power. Each has a series for each node, or for each of its GPUs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from ....config.given_table import Source
from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError
from ....models.inputs.by_node import node_columns
from ....models.inputs.tables import GPU_LOADS, GPU_READINGS, table_of
from ....models.site.hostlist import NodeIndex
from ....models.site.topology import Host, Topology
from ...parsing.findings import Findings, counted, listed
from ...parsing.numbers import units_beside
from ...parsing.source_table import Floats
from .by_name import Uses, asked_for, candidates
from .channels import Channel, ChannelReader, Place, column_uses, places_in
from .cpu_load import MARGIN, PERCENT, clip_loads, timed_beside_meter
from .gaps import Grid, on_one_grid
from .headers import WATTS, names_gpu
from .nodes import report_strangers
from .successors import joined
from .timed_table import TimedTable
from .units import PowerChannels

Measure = Literal["load", "power"]


def read_gpu_load(
    source: Source, inputs: InputSettings, origin_ms: int, findings: Findings, topology: Topology
) -> pa.Table:
    """A GPU_LOADS table."""
    table = _GpuTable.read("load", source, inputs, origin_ms, findings, topology)
    reader = ChannelReader(table.timed, inputs.decimal)
    channels = [reader.channel(place, place.header, {"%": 1.0}.get) for place in table.chosen]
    reader.report_repeats()
    times_ms, nodes, loads = table.by_node(channels)
    unit = inputs.gpu_load_unit or _load_unit(table.chosen, loads, table.timed.source)
    loads /= 100 if unit == "percent" else 1
    clip_loads(loads, unit, table.timed.source, findings, "--gpu-load-unit")
    table.report(nodes, "a percentage" if unit == "percent" else "a share of 1")
    names, values = node_columns(nodes, loads)
    return table_of(GPU_LOADS, time_ms=times_ms, nodes=names, gpu_load=values)


def read_gpu_power(
    source: Source, inputs: InputSettings, origin_ms: int, findings: Findings, topology: Topology
) -> pa.Table:
    """A GPU_READINGS table."""
    table = _GpuTable.read("power", source, inputs, origin_ms, findings, topology)
    reader = PowerChannels(table.timed, table.chosen, InputSettings(decimal=inputs.decimal))
    headers = [place.header for place in table.chosen]
    channels = reader.of(headers)
    reader.report(headers, channels)
    if channels[0].header.unit not in WATTS:
        raise InputError(f"{source}: {channels[0].name!r} is energy; export the GPUs' power, in watts")
    times_ms, nodes, watts = table.by_node(channels)
    table.report(nodes, f"power, in {channels[0].header.unit}")
    _review_watts(watts, [table.hosts[node] for node in nodes], table.timed)
    names, values = node_columns(nodes, watts)
    return table_of(GPU_READINGS, time_ms=times_ms, nodes=names, gpu_w=values)


@dataclass(frozen=True)
class _GpuTable:
    measure: Measure
    timed: TimedTable
    hosts: dict[str, Host]  # Those that have GPUs, by name.
    places: list[Place]
    chosen: list[Place]
    uses: Uses

    @classmethod
    def read(
        cls,
        measure: Measure,
        source: Source,
        inputs: InputSettings,
        origin_ms: int,
        findings: Findings,
        topology: Topology,
    ) -> "_GpuTable":
        with_gpus = {id(group) for group in topology.hosts() if group.gpus}
        hosts = {name: group for name, group in topology.groups_by_host().items() if id(group) in with_gpus}
        if not hosts:
            raise InputError(f'{source}: no host of the topology has GPUs; give them "gpu": {{"count": N}}')
        index, patterns = NodeIndex(topology.host_names()), getattr(inputs, f"gpu_{measure}_columns")
        timed = timed_beside_meter(source, inputs, origin_ms, index, findings)
        table = cls(measure, timed, hosts, places_in(timed, index, bool(patterns)), [], {})
        table.chosen.extend(table._choose(patterns))
        return table

    @property
    def _flag(self) -> str:
        return f"--gpu-{self.measure}-columns"

    def _choose(self, patterns: str | None) -> list[Place]:
        source, headers = self.timed.source, [place.header for place in self.places]
        if patterns:
            self.uses.update({header.name: f"left out: not among {self._flag}" for header in headers})
            headers = asked_for(headers, patterns, self._flag, source)
        else:
            self.uses.update({header.name: f"left out: not the {self.measure} of GPUs" for header in headers})
            if self.measure == "load":
                headers = [header for header in headers if header.quantity not in ("power", "energy")]
            else:
                headers = candidates(headers, InputSettings(), self.uses)
            headers = [header for header in headers if names_gpu(header)] or headers
        if of_hosts := [header for header in headers if header.host in self.hosts]:
            strangers = [header.name for header in headers if not header.host]
            report_strangers(strangers, self._flag, self.uses, source, self.timed.findings)
            if bare := sorted({str(header.host) for header in headers} - {*self.hosts, "None"}):
                self.timed.findings.warnings.append(
                    f"{source}: left out {listed(bare)}, with no GPUs in the topology"
                )
            headers = of_hosts
        elif not headers or any(header.host for header in headers):
            raise InputError(
                f"{source}: no column holds the {self.measure} of a host with GPUs; give {self._flag}"
            )
        elif len(self.hosts) > 1 and (len(headers) > 1 or self.measure == "power"):
            raise InputError(
                f"{source}: none of {listed([header.name for header in headers])} names a host of the "
                f"topology. Give the host groups `names`, or choose with {self._flag}"
            )
        kept = set(headers)
        return [place for place in self.places if place.header in kept]

    def by_node(self, channels: list[Channel]) -> tuple[np.ndarray, list[str], np.ndarray]:
        """The times, the nodes, and by both the mean load or the sum of the watts."""
        by_host: dict[str | None, list[Channel]] = {}
        for channel in joined(channels, False, {}):
            by_host.setdefault(channel.header.host, []).append(channel)
        grid = on_one_grid(
            [c for own in by_host.values() for c in own], False, self.timed.source, self.timed.findings
        )
        nodes = list(self.hosts) if None in by_host else [str(name) for name in by_host]
        if len(nodes) * len(grid.times_ms) > limits.MAX_METER_VALUES:
            raise InputError(
                f"{self.timed.source}: its rows times the hosts are over the limit of "
                f"{limits.MAX_METER_VALUES:,}"
            )
        values = np.empty((len(grid.times_ms), len(nodes)), np.float32)
        for number, node in enumerate(nodes):
            values[:, number] = self._of_node(node, by_host.get(node) or by_host[None], grid)
        return grid.times_ms, nodes, values

    def _of_node(self, node: str, channels: list[Channel], grid: Grid) -> Floats:
        """A time at which only some of a node's GPUs report has no value."""
        values, gpus = np.array([grid.values(channel) for channel in channels]), self.hosts[node].gpus
        counts = (values >= 0).sum(0)
        usual = int(np.bincount(counts[counts > 0], minlength=2)[1:].argmax()) + 1
        if usual not in (1, gpus):
            raise InputError(
                f"{self.timed.source}: {listed([channel.name for channel in channels])} give {usual} values "
                f"at a time for {node!r}, which has {counted(gpus, 'GPU')}; choose one for the node or for "
                f"each GPU with {self._flag}, or correct the topology"
            )
        sums = np.where(counts == usual, values.sum(0, where=values >= 0), np.nan)
        return sums / usual if self.measure == "load" else sums

    def report(self, nodes: list[str], how: str) -> None:
        findings, source = self.timed.findings, self.timed.source
        self.uses.update(
            {place.header.name: f"the {self.measure} of GPUs, as {how}" for place in self.chosen}
        )
        findings.notes.append(
            f"{source}: read the {self.measure} of the GPUs of {counted(len(nodes), 'node')}, as {how}; "
            f"{self.timed.reading}"
        )
        if absent := sorted(self.hosts.keys() - set(nodes)):
            findings.notes.append(f"{source}: it has nothing for the GPUs of {listed(absent)}")
        findings.record_columns(f"gpu_{self.measure}", column_uses(self.timed, self.places, self.uses))


def _load_unit(places: list[Place], loads: np.ndarray, source: str) -> str:
    """dcgm-exporter's utilisation is a percentage, and says so nowhere."""
    texts = [f"{place.header.name} {' '.join(units_beside(place.column))}" for place in places[:100]]
    if np.isnan(loads).all():
        raise InputError(f"{source}: no row has a load")
    highest = float(np.nanquantile(loads[:: max(1, loads.size // 2_000_000)], 0.999, method="higher"))
    if highest > 100 * MARGIN:
        raise InputError(f"{source}: the load reaches {highest:g}, which is no load; give --gpu-load-columns")
    is_stated = all(PERCENT.search(text) or "DEV_GPU_UTIL" in text for text in texts)
    return "percent" if is_stated or highest > MARGIN else "fraction"


def _review_watts(watts: np.ndarray, hosts: list[Host], timed: TimedTable) -> None:
    idle_w, full_w = np.array([np.multiply(host.gpu_model.range_w, host.gpus) for host in hosts]).T
    highest_w, lowest_w = np.fmax.reduce(watts, axis=0), np.fmin.reduce(watts, axis=0)
    if (outside := (highest_w < idle_w / 2) | (lowest_w > full_w * 1.5)).any():
        first = int(outside.argmax())
        timed.findings.warnings.append(
            f"{timed.source}: the GPUs of {counted(outside.sum(), 'node')} are far outside what the "
            f"topology says: the first read {lowest_w[first]:,.4g} to {highest_w[first]:,.4g} W, and can "
            f"draw {idle_w[first]:,.0f} to {full_w[first]:,.0f} W. A node's series is the sum of its GPUs; "
            "check that, and the unit"
        )
