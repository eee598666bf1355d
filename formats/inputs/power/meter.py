"""A meter's file as a READINGS table: the site's watts or each node's, one row a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ....config.given_table import Source
from ....config.inputs import InputSettings, PowerKind
from ....models.errors import InputError
from ....models.inputs.tables import READINGS, table_of
from ....models.site.hostlist import NodeIndex
from ....models.site.topology import Topology
from ...parsing.findings import Findings, counted, listed
from ...parsing.series import is_periods
from ...parsing.source_table import Floats
from .by_name import Uses, asked_for, candidates, require_one_metric
from .channels import Channel, column_uses, places_in
from .choice import Choice
from .counters import CounterRepairs
from .energy import KINDS, kind_of
from .evidence import Evidence, evidence_of, sample_times
from .gaps import on_one_grid, settle_gaps
from .headers import Header, is_only_a_quantity
from .hosts import PowerRange
from .nodes import node_readings, report_strangers, report_unmeasured, review_node_power, site_meter_among
from .site_sum import site_power
from .successors import joined
from .timed_table import TimedTable, Times, read_measurements, with_times
from .units import PowerChannels


def read_power(
    source: Source,
    inputs: InputSettings,
    origin_ms: int,
    findings: Findings,
    topology: Topology | None = None,
) -> pa.Table:
    """Times that are small numbers count from `origin_ms`. Columns that name hosts are kept apart."""
    sheet = read_measurements(source, inputs.power_time_column, findings)
    if not len(sheet):
        findings.warnings.append(f"{source}: there are no readings in this file, so nothing is compared")
        return READINGS.empty_table()
    hosts = NodeIndex(topology.host_names()) if topology and topology.has_names else None
    table = with_times(sheet, inputs, origin_ms, hosts, findings)
    return _Meter(table, inputs, hosts, PowerRange.of(topology) if topology else None).readings()


class _Meter:
    def __init__(
        self, table: TimedTable, inputs: InputSettings, hosts: NodeIndex | None, site: PowerRange | None
    ) -> None:
        self.table, self.inputs, self.hosts, self.site = table, inputs, hosts, site
        self.source, self.findings = table.source, table.findings
        self.places = places_in(table, hosts, bool(inputs.power_columns))
        self.channels = PowerChannels(table, self.places, inputs)
        self.uses: Uses = {}
        self.choice = Choice(self.source, self.uses, self.findings)
        self.repairs = CounterRepairs()
        self.negatives_ms: dict[str, Times] = {}  # By channel.

    def readings(self) -> pa.Table:
        headers = [place.header for place in self.places]
        if patterns := self.inputs.power_columns:
            self.uses |= {header.name: "left out: not among --power-columns" for header in headers}
            headers = asked_for(headers, patterns, "--power-columns", self.source)
            if {"power", "energy"} <= {header.quantity for header in headers}:
                raise InputError(
                    f"{self.source}: --power-columns names both power and energy, which cannot be summed"
                )
        of_hosts = self._by_name([header for header in headers if header.host])
        others = self._by_name([header for header in headers if not header.host])
        if self.hosts and self.site and of_hosts and self._are_meters(of_hosts, others):
            return self._by_node(of_hosts, others, self.hosts, self.site)
        if not others:
            found = f", only {listed([header.name for header in headers])}" if headers else ""
            raise InputError(f"{self.source}: no column holds power or energy{found}; give --power-columns")
        return self._summed(others)

    def _by_name(self, headers: list[Header]) -> list[Header]:
        return headers if self.inputs.power_columns else candidates(headers, self.inputs, self.uses)

    def _are_meters(self, of_hosts: list[Header], others: list[Header]) -> bool:
        """Beside a column that is called power, those that only name hosts may hold load or temperature."""
        if self.inputs.power_columns or of_hosts[0].quantity != "unstated" or not self.site:
            return True
        if not others or others[0].quantity == "unstated":
            return True
        values = np.concatenate([channel.read() for channel in self.channels.of(of_hosts[:20])])
        if (values >= max(0.8 * self.site.hosts_w.min(), 1)).mean() > 0.5:
            return True
        self.uses |= {
            header.name: "left out: it states no unit, and is too low for watts" for header in of_hosts
        }
        return False

    def _read(self, headers: list[Header], kind: PowerKind | None = None) -> tuple[list[Channel], PowerKind]:
        channels = self.channels.of(headers)
        self.channels.report(headers, channels)
        in_periods = is_periods(self.table.when)
        kind = kind or kind_of(channels, self.inputs.power_kind, in_periods, self.site, self.source)
        if len(channels) > 1:  # Management controllers report -1 when they have no value.
            channels = [channel.mapped(partial(self._without_negatives, channel)) for channel in channels]
        return [*map(self.repairs.repaired, channels)] if kind == "counter" else channels, kind

    def _without_negatives(self, channel: Channel, values: Floats) -> Floats:
        if not (negative := values < 0).any():
            return values
        self.negatives_ms[channel.name] = channel.times_ms[negative]
        return np.where(negative, np.nan, values)

    def _negatives_in(self, channels: Sequence[Channel]) -> dict[str, Times]:
        return {
            each.name: self.negatives_ms[each.name] for each in channels if each.name in self.negatives_ms
        }

    def _evidence(self, channels: Sequence[Channel], kind: PowerKind, site: PowerRange | None) -> Evidence:
        stated = {place.header.name: place.header for place in self.places}
        headers = [stated[channel.name] for channel in channels]
        return evidence_of(
            headers, channels, kind, sample_times(self.table.times_ms, kind, len(stated)), site
        )

    def _chosen(self, channels: list[Channel], kind: PowerKind, site: PowerRange | None) -> list[Channel]:
        if self.inputs.power_columns or len(channels) < 2:
            return channels
        names = {header.name for header in self.choice.summed(self._evidence(channels, kind, site))}
        return [channel for channel in channels if channel.name in names]

    def _summed(self, headers: list[Header]) -> pa.Table:
        if not self.inputs.power_columns:
            require_one_metric(headers, self.source)
        channels, kind = self._read(headers)
        channels = joined(channels, kind == "counter", self.uses)
        if not self.inputs.power_columns:
            self._review_left_out(headers, channels, kind)
        channels = self._chosen(channels, kind, self.site)
        if not self.inputs.power_columns and headers[0].quantity == "power":
            self._compare_with_energy(channels, kind)
        if self.hosts and len(channels) > 1 and len(channels) * 2 > len(self.hosts.names):
            self.findings.warnings.append(
                f"{self.source}: no column names a host of the topology, so they are summed. If they are "
                f"nodes' meters, make {channels[0].name!r} and the like agree with the topology's `names`, "
                f"such as {self.hosts.names[0]!r}"
            )
        grid = on_one_grid(channels, kind == "counter", self.source, self.findings)
        grid, whole = settle_gaps(grid, self.inputs.power_missing, self.source, self.findings)
        self.uses |= {channel.name: "left out: it has gaps" for channel in set(channels) - set(grid.channels)}
        times_ms, watts = site_power(
            grid, whole, kind, self.table, self._negatives_in(grid.channels).values()
        )
        names = listed([channel.name for channel in grid.channels], 8)
        what = (
            names
            if len(grid.channels) == 1
            else f"the sum of {counted(len(grid.channels), 'column')} ({names})"
        )
        self._report(grid.channels, kind, what)
        keep = ~np.isnan(watts)
        if kind != "power":  # A row without power stays where it starts the interval of the next.
            keep[:-1] |= ~np.isnan(watts[1:])
        if not keep.any():
            self.findings.warnings.append(f"{self.source}: no row gives a reading, so nothing is compared")
            return READINGS.empty_table()
        return table_of(READINGS, time_ms=times_ms[keep], power_w=watts[keep], averaged=kind != "power")

    def _review_left_out(self, headers: list[Header], channels: list[Channel], kind: PowerKind) -> None:
        doubted = ["other"] if headers[0].quantity == "unstated" else ["other", "unstated"]
        left = [p.header for p in self.places if p.header.quantity in doubted and not p.header.host]
        read = set(headers)
        left = [header for header in left if header not in read and not is_only_a_quantity(header.name)]
        if len(headers) > 1 and (unstated := [h.name for h in left if h.quantity == "unstated"]):
            self.findings.warnings.append(
                f"{self.source}: not part of the reading: {listed(unstated)} (see --power-columns)"
            )
            left = [header for header in left if header.quantity == "other"]
        if left:
            alike = self.channels.of([replace(header, unit=channels[0].header.unit) for header in left[:50]])
            try:
                values = self._evidence(alike, kind, None).watts
            except InputError:  # They are not even numbers.
                return
            self.choice.review_left_out(
                self._evidence(channels, kind, self.site), list(zip(left, values, strict=False))
            )

    def _compare_with_energy(self, channels: list[Channel], kind: PowerKind) -> None:
        """Power is read in place of energy, though it may be a demand or another load."""
        left = [p.header for p in self.places if p.header.quantity == "energy" and p.header.unit]
        if not left or channels[0].name == "power_draw":  # In OpenDT's tables the name settles it.
            return
        try:
            as_counter, as_intervals = (
                self._evidence(self.channels.of(left), each, None) for each in ("counter", "interval")
            )
        except InputError:  # They are not even numbers.
            return
        self.choice.review_energy(self._evidence(channels, kind, None), [as_counter, as_intervals])

    def _by_node(
        self, of_hosts: list[Header], others: list[Header], hosts: NodeIndex, site: PowerRange
    ) -> pa.Table:
        counts = Counter(header.host for header in of_hosts)
        if not self.inputs.power_columns:
            require_one_metric([header for header in of_hosts if counts[header.host] > 1], self.source)
        channels, kind = self._read(of_hosts)
        shared = joined([c for c in channels if counts[c.header.host] > 1], kind == "counter", self.uses)
        numbers = sorted({hosts.number_of(str(channel.header.host)) or 0 for channel in shared})
        if len(shared) > len(numbers):
            shared = self._chosen(shared, kind, PowerRange(site.hosts_w[numbers]))
        channels = [channel for channel in channels if counts[channel.header.host] == 1] + shared
        meter = self._site_meter(others, channels, kind)
        grid = on_one_grid(channels + meter, kind == "counter", self.source, self.findings)
        readings = node_readings(grid, kind, self.table)
        measured = list(dict.fromkeys(str(channel.header.host) for channel in channels))
        beside = f", and of the site ({listed([channel.name for channel in meter])})," if meter else ""
        self._report(grid.channels, kind, f"the meters of {counted(len(measured), 'node')}{beside}")
        report_unmeasured(measured, hosts, self.source, self.findings)
        self.findings.warnings += review_node_power(readings, hosts, site, self.source)
        return readings

    def _site_meter(self, others: list[Header], nodes: list[Channel], kind: PowerKind) -> list[Channel]:
        channels = [c for c in self.channels.of(others) if c.header.quantity == nodes[0].header.quantity]
        for header in others:
            self.uses.pop(header.name, None)
        names: set[str] = set()
        if channels:
            channels = [*map(self.repairs.repaired, channels)] if kind == "counter" else channels
            found = site_meter_among(
                self._evidence(channels, kind, None), self._evidence(nodes, kind, None), self.uses
            )
            names = {header.name for header in found}
        strangers = [
            header.name for header in others if header.name not in names and header.name not in self.uses
        ]
        report_strangers(strangers, "--power-columns", self.uses, self.source, self.findings)
        return [channel for channel in channels if channel.name in names]

    def _report(self, channels: Sequence[Channel], kind: PowerKind, what: str) -> None:
        for channel in channels:
            whose = "its host's meter" if channel.header.host else "the site's meter"
            whose = "summed" if len(channels) > 1 and not channels[0].header.host else whose
            self.uses[channel.name] = f"{whose}: {KINDS[kind]}, in {channel.header.unit}"
        units = " and ".join(sorted({str(channel.header.unit) for channel in channels}))
        self.findings.notes.append(
            f"{self.source}: read {what} as {KINDS[kind]}, in {units}; {self.table.reading}"
        )
        if left := [n for n, use in self.uses.items() if use.startswith("left out") and n != "energy_usage"]:
            self.findings.notes.append(
                f"{self.source}: not part of the reading: {listed(left)} (see --power-columns)"
            )
        if negatives_ms := self._negatives_in(channels):
            self.findings.notes.append(
                f"{self.source}: left out {counted(sum(map(len, negatives_ms.values())), 'negative value')} "
                f"of {listed(list(negatives_ms))}, which is how a meter says that it has none"
            )
        self.repairs.report(channels, self.source, self.findings)
        self.findings.record_columns("power", column_uses(self.table, self.places, self.uses))
