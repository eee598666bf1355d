"""Meters of single hosts, which are kept apart, and the columns beside them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from ....config.inputs import PowerKind
from ....models import limits
from ....models.errors import InputError
from ....models.inputs.by_node import node_columns, node_matrices
from ....models.inputs.tables import READINGS, table_of
from ....models.site.hostlist import NodeIndex, compress
from ....models.units import to_iso
from ...parsing.findings import Findings, counted, listed
from ...parsing.series import marks_starts
from ...parsing.source_table import Floats, Mask
from .by_name import Uses, named_totals
from .channels import Channel
from .energy import counter_power, interval_edges, interval_power
from .evidence import Evidence
from .families import families_of
from .gaps import Grid
from .headers import Header, read_headers
from .hosts import PowerRange
from .outages import Outages
from .suspicions import varies
from .timed_table import TimedTable, Times

_STRANGER = "left out: it names no host of the topology"


def report_strangers(names: Sequence[str], flag: str, uses: Uses, source: str, findings: Findings) -> None:
    uses |= dict.fromkeys(names, _STRANGER)
    if names:
        findings.warnings.append(
            f"{source}: left out {counted(len(names), 'column')} naming no host of the topology: "
            f"{listed(names)}. Add such nodes to a host group's `names`, or choose columns with {flag}"
        )


def report_unmeasured(measured: Sequence[str], hosts: NodeIndex, source: str, findings: Findings) -> None:
    known = set(measured)
    if absent := [name for name in hosts.names if name not in known]:
        findings.notes.append(
            f"{source}: it has nothing for {counted(len(absent), 'host')}: {compress(absent)}"
        )


def review_node_power(readings: pa.Table, hosts: NodeIndex, site: PowerRange, source: str) -> Iterator[str]:
    for _, names, node_w in node_matrices(readings, "node_w"):
        highest_w = np.fmax.reduce(node_w, axis=0)
        idle_w, full_w = site.hosts_w[[hosts.number_of(name) or 0 for name in names]].T
        lowest_w = np.fmin.reduce(node_w, axis=0)
        if (outside := (highest_w < idle_w / 2) | (lowest_w > full_w * 1.5)).any():
            first = int(outside.argmax())
            suspect = (
                "--power-unit" if outside.mean() > 0.5 else "those meters, and whether the nodes were on"
            )
            yield (
                f"{source}: the readings of {counted(outside.sum(), 'node')} are far outside what the "
                f"topology says of them: {names[first]!r} shows {lowest_w[first]:,.4g} to "
                f"{highest_w[first]:,.4g} W, and can draw {idle_w[first]:,.0f} to {full_w[first]:,.0f} W; "
                f"check {suspect}"
            )


def mean_node_power(readings: pa.Table) -> tuple[Times, Floats]:
    """Of the nodes that report, at up to a few thousand of the times."""
    for rows, _, node_w in node_matrices(readings, "node_w"):
        stride = max(1, len(rows) // 2000)
        rows, node_w = rows[::stride], node_w[::stride]
        read = ~np.isnan(node_w).all(axis=1)
        return readings["time_ms"].to_numpy()[rows[read]], np.nanmean(node_w[read], axis=1).astype(float)
    return np.zeros(0, np.int64), np.zeros(0)


def site_meter_among(others: Evidence, nodes: Evidence, uses: Uses) -> list[Header]:
    """Of the channels that name no host, those that measure the site and are not just the nodes' sum."""
    sum_w = nodes.watts.sum(axis=0)
    everyone = read_headers([header.name for header in [*nodes.headers, *others.headers]])
    count = len(nodes.headers)
    like_nodes = {n - count for family in families_of(everyone) if min(family) < count for n in family}
    totals = named_totals(others.headers, nodes.headers)
    meters = []
    for numbers in [[number] for number in totals] + [f for f in others.families if not set(f) & set(totals)]:
        watts, is_total = others.watts[numbers].sum(axis=0), numbers[0] in totals
        headers = [others.headers[number] for number in numbers]
        # Each of the nodes' values may have been rounded to a watt.
        is_sum = np.quantile(np.abs(watts - sum_w), 0.8) <= 2e-4 * sum_w.mean() + 0.4 * np.sqrt(count)
        follows = varies(watts) and varies(sum_w) and np.corrcoef(watts, sum_w)[0, 1] > 0.9
        if numbers[0] in like_nodes and not is_total:
            continue
        if is_sum and (is_total or count > 1):
            uses |= {header.name: "left out: the sum of the nodes" for header in headers}
        elif watts.mean() >= 0.9 * sum_w.mean() and (
            is_total or (follows and watts.mean() < 2.5 * sum_w.mean())
        ):
            meters.append(headers)
    return meters[0] if len(meters) == 1 else []


def node_readings(grid: Grid, kind: PowerKind, table: TimedTable) -> pa.Table:
    """A host's channels are summed. Those of the grid that have no host are the site's meter."""
    times_ms = grid.times_ms
    if kind == "interval" and len(times_ms) < 2:
        table.set_aside(times_ms, "one row does not tell how long its interval is")
        return READINGS.empty_table()
    if kind == "interval":
        times_ms = interval_edges(times_ms, marks_starts(table.when))
    by_host: dict[str | None, list[Channel]] = {}
    for channel in grid.channels:
        by_host.setdefault(channel.header.host, []).append(channel)
    lost = np.zeros(len(grid.times_ms), bool)

    def power(channel: Channel) -> Floats:
        watts, unknown = grid.values(channel), False
        if kind == "counter":
            watts, unknown = counter_power(times_ms, watts)
        elif kind == "interval":
            watts, unknown = interval_power(times_ms, watts, channel.header.quantity == "energy")
        lost[:] |= unknown
        return watts

    site_w = sum(map(power, by_host.pop(None))) if None in by_host else np.full(len(times_ms), np.nan)
    node_w, reported = np.empty((len(times_ms), len(by_host)), np.float32), ~np.isnan(site_w)
    first = int(kind != "power")  # The first row only starts an interval.
    outages = Outages(times_ms[first:])
    for number, (host, channels) in enumerate(by_host.items()):
        watts = np.sum([power(channel) for channel in channels], axis=0)
        outages.watch(str(host), watts[first:] == 0, "reads 0 W")
        outages.watch(str(host), np.isnan(watts[first:]), "has no value", at_edges=True)
        _refuse_absurd(watts > limits.MAX_SITE_POWER_W / len(by_host), str(host), times_ms, table)
        usable = (watts > 0) & (
            watts <= limits.MAX_SITE_POWER_W / len(by_host)
        )  # 0 is a BMC that cannot measure.
        node_w[:, number] = np.where(usable, watts, np.nan)
        reported |= usable
    outages.report(table.source, "the nodes that do report are used", table.findings)
    if lost.any():
        cause = "a counter was reset" if kind == "counter" else "rows are missing next to it"
        table.findings.warnings.append(
            f"{table.source}: some node has no reading in {counted(lost.sum(), 'interval')}, from "
            f"{to_iso(grid.times_ms[lost.argmax()])} on, since {cause}"
        )
    if not reported.any():
        raise InputError(f"{table.source}: no row has a value in {listed([str(host) for host in by_host])}")
    names, values = node_columns([str(host) for host in by_host], node_w)
    site_w = np.where(np.abs(site_w) <= limits.MAX_SITE_POWER_W, site_w, np.nan)
    return table_of(
        READINGS, time_ms=times_ms, power_w=site_w, averaged=kind != "power", nodes=names, node_w=values
    )


def _refuse_absurd(absurd: Mask, host: str, times_ms: Times, table: TimedTable) -> None:
    reason = f"the power of {host!r} is over its share of the limit of {limits.MAX_SITE_POWER_W:,.0f} W"
    if absurd.mean() > 0.5:
        raise InputError(f"{table.source}: {reason}; check --power-unit")
    places = [to_iso(time_ms) for time_ms in times_ms[absurd]]
    table.findings.set_aside(table.source, reason, places, [host] * len(places))
