"""A table of measured CPU load as a LOADS table: each host's load from 0 to 1, one row a time."""

import re

import numpy as np
import pyarrow as pa

from ....config.given_table import Source
from ....config.inputs import InputSettings
from ....models.errors import InputError
from ....models.inputs.by_node import node_columns
from ....models.inputs.tables import LOADS, table_of
from ....models.site.hostlist import NodeIndex
from ...parsing.findings import Findings, counted, listed
from ...parsing.numbers import looks_numeric, numbers, units_beside
from ...parsing.series import time_columns
from .channels import Channel
from .gaps import on_one_grid
from .headers import Header
from .meter import timed_table
from .nodes import host_in, report_strangers, report_unmeasured


def read_load(
    path: Source, inputs: InputSettings, origin_ms: int, findings: Findings, hosts: NodeIndex
) -> pa.Table:
    own = inputs.model_copy(update={"power_time_column": None, "power_node_column": None})
    if not (timed := timed_table(path, own, origin_ms, findings)):
        return LOADS.empty_table()
    sheet, _, times_ms, (label_columns, labels, label_of_row), reading = timed
    taken = {column.name for column in [*label_columns, *time_columns(sheet)]}
    channels, stated = [], False
    for column in sheet.columns:
        if column.name in taken or not looks_numeric(column):
            continue
        stated |= "%" in units_beside(column) or bool(re.search(r"(?i)%|percent|pct", column.name))
        values = numbers(sheet, column, inputs.decimal, {"%": 1.0}.get)
        for number, label in enumerate(labels):
            rows = np.flatnonzero(label_of_row == number)
            rows = rows[np.unique(times_ms[rows], return_index=True)[1]]
            name = f"{column.name} | {label}" if label else column.name
            channels.append(Channel(Header(name, None, "other"), times_ms[rows], values[rows]))
    names = [channel.header.name for channel in channels]
    owners = [host_in(name, hosts) for name in names]
    nodes = [owner for owner in owners if owner]
    if len(set(nodes)) < len(nodes) or not (nodes or len(channels) == 1):
        raise InputError(
            f"{path}: give one column, or one for each host of the topology, not {listed(names)}"
        )
    if nodes:
        report_strangers(
            [n for n, o in zip(names, owners, strict=True) if not o], "--load", str(path), findings
        )
        report_unmeasured(nodes, hosts, str(path), findings)
        channels = [channel for channel, owner in zip(channels, owners, strict=True) if owner]
    grid = on_one_grid(channels, False, str(path), findings)
    highest = np.nanmax(grid.values)
    unit = inputs.load_unit or (
        "percent" if stated or highest > 10 else "fraction" if highest <= 1.05 else ""
    )
    if not unit:
        raise InputError(
            f"{path}: the load reaches {highest:g}, which may be a percentage or an overloaded node; "
            "give --load-unit percent or --load-unit fraction"
        )
    loads = np.clip(grid.values.T / (100 if unit == "percent" else 1), 0, 1)
    findings.notes.append(f"{path}: read {counted(len(channels), 'column')} as load ({unit}); {reading}")
    nodes = nodes or hosts.names
    layout, cpu_load = node_columns(nodes, np.broadcast_to(loads, (len(loads), len(nodes))))
    return table_of(LOADS, time_ms=grid.times_ms, nodes=layout, cpu_load=cpu_load)
