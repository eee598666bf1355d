"""A table of measured CPU load as a LOADS table: each host's load from 0 to 1, one row a time."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.given_table import Source
from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError
from ....models.inputs.by_node import node_columns
from ....models.inputs.tables import LOADS, table_of
from ....models.site.hostlist import NodeIndex
from ....models.site.topology import Topology
from ...parsing.findings import Findings, counted, listed
from ...parsing.numbers import units_beside
from ...parsing.source_table import Floats
from .by_name import Uses, asked_for
from .channels import Channel, ChannelReader, Place, column_uses, places_in
from .gaps import on_one_grid
from .headers import names_gpu
from .nodes import report_strangers, report_unmeasured
from .successors import joined
from .timed_table import TimedTable, read_measurements, with_times

PERCENT = re.compile(r"%|percent|pct", re.IGNORECASE)
_UNITS = {"fraction": "a share of 1", "percent": "a percentage", "cores": "busy cores"}
MARGIN = 1.05  # Rounding and a late sample take a load a little past full.


def read_load(
    source: Source, inputs: InputSettings, origin_ms: int, findings: Findings, topology: Topology
) -> pa.Table:
    hosts, uses = NodeIndex(topology.host_names()), {}
    table = timed_beside_meter(source, inputs, origin_ms, hosts, findings)
    places = places_in(table, hosts, bool(inputs.load_columns))
    chosen = _chosen(places, inputs.load_columns, uses, table)
    reader = ChannelReader(table, inputs.decimal)
    channels = [reader.channel(place, place.header, {"%": 1.0}.get) for place in chosen]
    reader.report_repeats()
    channels = _one_a_host(channels, uses, table.source)
    grid = on_one_grid(channels, False, table.source, findings)
    nodes = [channel.header.host for channel in channels if channel.header.host] or hosts.names
    if len(nodes) * len(grid.times_ms) > limits.MAX_METER_VALUES:
        raise InputError(
            f"{source}: its rows times the hosts are over the limit of {limits.MAX_METER_VALUES:,}"
        )
    loads = np.empty((len(grid.times_ms), len(nodes)), np.float32)
    for number, channel in enumerate(channels):
        values = grid.values(channel)
        loads[:, number : number + 1 if channel.header.host else None] = np.where(values < 0, np.nan, values)[
            :, None
        ]
    cores = np.repeat([host.cores for host in topology.hosts()], [host.count for host in topology.hosts()])
    cores = cores[[hosts.number_of(node) or 0 for node in nodes]]
    unit = inputs.load_unit or _unit(chosen, loads, cores, table.source)
    loads /= {"fraction": 1, "percent": 100, "cores": cores.astype(np.float32)}[unit]
    clip_loads(loads, unit, table.source, findings)
    whose = "its host" if channels[0].header.host else "every host"
    uses |= {channel.name: f"the load of {whose}, as {_UNITS[unit]}" for channel in channels}
    what = counted(len(nodes), "node") if channels[0].header.host else f"every host from {channels[0].name!r}"
    findings.notes.append(f"{source}: read the load of {what}, as {_UNITS[unit]}; {table.reading}")
    report_unmeasured(nodes, hosts, table.source, findings)
    findings.record_columns("load", column_uses(table, places, uses))
    names, cpu_load = node_columns(nodes, loads)
    return table_of(LOADS, time_ms=grid.times_ms, nodes=names, cpu_load=cpu_load)


def timed_beside_meter(
    source: Source, inputs: InputSettings, origin_ms: int, hosts: NodeIndex, findings: Findings
) -> TimedTable:
    """The meter's time and node columns are this table's too, where it has them."""
    sheet = read_measurements(source, None, findings)
    if not len(sheet):
        raise InputError(f"{source}: there are no rows in it")
    named = {"power_time_column": inputs.power_time_column, "power_node_column": inputs.power_node_column}
    own = {
        key: name if name and all(map(sheet.find, name.split(","))) else None for key, name in named.items()
    }
    own["power_timezone"] = inputs.load_timezone
    table = with_times(sheet, inputs.model_copy(update=own), origin_ms, hosts, findings)
    if not (table.zoned or inputs.load_timezone) and inputs.power_timezone not in (None, inputs.timezone):
        raise InputError(
            f"{source}: its times name no zone. Are they in the meter's or in the log's? Give "
            f"--load-timezone {inputs.power_timezone} or --load-timezone {inputs.timezone}"
        )
    return table


def _chosen(places: list[Place], patterns: str | None, uses: Uses, table: TimedTable) -> list[Place]:
    if patterns:
        asked = set(asked_for([place.header for place in places], patterns, "--load-columns", table.source))
        uses |= {place.header.name: "left out: not among --load-columns" for place in places}
        places = [place for place in places if place.header in asked]
    else:
        uses |= {place.header.name: "left out: power or energy" for place in places if place.header.unit}
        places = [place for place in places if not place.header.unit]
    if not patterns and (others := [place for place in places if not names_gpu(place.header)]):
        uses |= {place.header.name: "left out: of a GPU" for place in places if names_gpu(place.header)}
        places = others
    if of_hosts := [place for place in places if place.header.host]:
        strangers = [place.header.name for place in places if not place.header.host]
        report_strangers(strangers, "--load-columns", uses, table.source, table.findings)
        return of_hosts
    if not places:
        raise InputError(f"{table.source}: no column holds a load, among {listed(table.sheet.names)}")
    if len(places) > 1:
        raise InputError(
            f"{table.source}: none of {listed([place.header.name for place in places])} names a host of the "
            "topology. Give the host groups `names`, or choose one load for all hosts with --load-columns"
        )
    return places


def _one_a_host(channels: list[Channel], uses: Uses, source: str) -> list[Channel]:
    counts = Counter(channel.header.host for channel in channels)
    shared = joined([channel for channel in channels if counts[channel.header.host] > 1], False, uses)
    for host, count in Counter(channel.header.host for channel in shared).items():
        if count > 1:
            names = listed([channel.name for channel in shared if channel.header.host == host])
            raise InputError(f"{source}: {names} all name {host!r}; choose its load with --load-columns")
    return [channel for channel in channels if counts[channel.header.host] == 1] + shared


def _unit(places: Sequence[Place], loads: NDArray[np.float32], cores: Floats, source: str) -> str:
    stated = [bool(PERCENT.search(p.header.name)) or "%" in units_beside(p.column) for p in places[:100]]
    if all(stated):
        return "percent"
    some = loads[:: max(1, loads.size // 2_000_000)]
    if np.isnan(some).all():
        raise InputError(f"{source}: no row has a load")
    highest, most_cores = float(np.nanquantile(some, 0.999, method="higher")), cores.max()
    if highest <= MARGIN and not any(stated):
        return "fraction"
    # A load average stops near the number of cores, as a percentage does at 100.
    may_count_cores = 0.85 * most_cores <= highest <= 1.15 * most_cores and not 99 <= highest <= 100.5
    if 10 < highest <= 100 * MARGIN and not may_count_cores and not any(stated):
        return "percent"
    raise InputError(
        f"{source}: the load reaches {highest:g}, on hosts of {most_cores} cores. Is full load 1, 100 or the "
        "number of cores? Give --load-unit fraction, percent or cores"
    )


def clip_loads(
    loads: NDArray[np.float32], unit: str, source: str, findings: Findings, flag: str = "--load-unit"
) -> None:
    highest = np.fmax.reduce(loads, axis=None)
    if highest > MARGIN:
        over = sum(int((row > MARGIN).sum()) for row in loads)
        findings.warnings.append(
            f"{source}: read as {_UNITS[unit]}, the load is above full in {counted(over, 'value')}, by up to "
            f"{highest:.3g} times, and is taken as full there; see {flag}"
        )
    elif unit == "percent" and 0 < highest <= MARGIN / 100:
        findings.warnings.append(f"{source}: the load never passes 1 %; if 1 is full, give {flag} fraction")
    np.clip(loads, 0, 1, out=loads)
