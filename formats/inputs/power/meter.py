"""A meter's file as a READINGS table: the site's watts, one row a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.given_table import Source
from ....config.inputs import InputSettings, PowerKind
from ....models import limits
from ....models.errors import InputError
from ....models.inputs.by_node import node_columns
from ....models.inputs.tables import READINGS, table_of
from ....models.site.hostlist import NodeIndex
from ....models.units import SECOND_MS, to_iso
from ...parsing.findings import Findings, counted, listed
from ...parsing.series import is_time_name, time_column, timed_rows
from ...parsing.source_table import Column, Floats, Mask, SourceTable, key, words
from ...parsing.tables import is_text, read_sheet
from ...parsing.text import extension, first_lines, read_text
from ...parsing.time_columns import TimeRules
from ...parsing.times import zone_named
from .channels import Channel, Rows, label_rows, read_channels
from .gaps import Grid, on_one_grid, settle_gaps, usual_step_ms
from .nodes import host_in, report_strangers, report_unmeasured
from .prometheus import parse_prometheus

_KINDS = {"power": "power", "interval": "the amount in each interval", "counter": "an energy counter"}

Times = NDArray[np.int64]
SetAside = Callable[[Times, str], None]


def timed_table(
    path: Source, inputs: InputSettings, origin_ms: int, findings: Findings
) -> tuple[SourceTable, Column, Times, tuple[list[Column], list[str], Rows], str] | None:
    sheet = _read_table(path, inputs, findings)
    if not len(sheet):
        findings.warnings.append(f"{path}: there are no readings in this file, so nothing is compared")
        return None
    when = time_column(sheet, inputs.power_time_column, {"end", "to", "utc"}, "give --power-time-column")
    label_columns, labels, label_of_row = label_rows(sheet, when, inputs)
    zone = zone_named(inputs.power_timezone or inputs.timezone)
    rules = TimeRules.of(inputs, zone=zone, unit=inputs.power_time_unit, origin_ms=origin_ms)
    timed, times_ms, reading = timed_rows(sheet, when, rules, findings, label_of_row)
    return sheet.where(timed), when, times_ms, (label_columns, labels, label_of_row[timed]), reading


def read_power(
    path: Source, inputs: InputSettings, origin_ms: int, findings: Findings, hosts: NodeIndex | None = None
) -> pa.Table:
    """Times that are small numbers count from `origin_ms`. Columns that name `hosts` are kept apart."""
    if not (timed := timed_table(path, inputs, origin_ms, findings)):
        return READINGS.empty_table()
    sheet, when, times_ms, labelling, reading = timed
    channels = read_channels(sheet, times_ms, labelling, inputs, findings)
    owners = [hosts and host_in(channel.header.name, hosts) for channel in channels]
    nodes = [owner for owner in owners if owner]
    if hosts and nodes and len(set(nodes)) == len(nodes) and _kind(channels, inputs, sheet.source) == "power":
        strangers = [c.header.name for c, owner in zip(channels, owners, strict=True) if not owner]
        report_strangers(strangers, "--power-columns", sheet.source, findings)
        report_unmeasured(nodes, hosts, sheet.source, findings)
        channels = [channel for channel, owner in zip(channels, owners, strict=True) if owner]
        findings.notes.append(f"{path}: read the power of {counted(len(nodes), 'node')}; {reading}")
        grid = on_one_grid(channels, False, sheet.source, findings)
        layout, node_w = node_columns(nodes, grid.values.T)
        return table_of(READINGS, time_ms=grid.times_ms, averaged=False, nodes=layout, node_w=node_w)
    kind = _kind(channels, inputs, sheet.source)
    findings.notes.append(f"{path}: {_described(channels, kind)}; {reading}")
    grid = on_one_grid(channels, kind == "counter", sheet.source, findings)
    if not inputs.power_columns:
        _refuse_unnamed_total(grid, sheet.source)
    grid = settle_gaps(grid, inputs.power_missing, kind == "counter", sheet.source, findings)

    def set_aside(at_ms: Times, reason: str) -> None:
        distinct, first_rows = np.unique(times_ms, return_index=True) if len(at_ms) else (at_ms, at_ms)
        positions = [sheet.position(row) for row in first_rows[np.searchsorted(distinct, at_ms)]]
        findings.set_aside(sheet.source, reason, positions, [to_iso(time_ms) for time_ms in at_ms])

    set_aside(grid.times_ms[np.isnan(grid.values).any(axis=0)], "a value is missing, so there is no reading")
    if kind == "counter":
        times, watts = _from_counters(grid, set_aside)
    elif kind == "interval":
        at_start = bool({"start", "from", "begin"} & set(words(when.name)))
        times, watts = _from_intervals(grid, channels[0].header.quantity == "energy", at_start, set_aside)
    else:
        times, watts = grid.times_ms, grid.values.sum(axis=0)
    return _readings(times, watts, kind != "power", sheet.source, findings)


def _read_table(path: Source, inputs: InputSettings, findings: Findings) -> SourceTable:
    def is_time(name: str) -> bool:
        return key(name) == key(inputs.power_time_column) if inputs.power_time_column else is_time_name(name)

    if isinstance(path, Path) and is_text(path):
        opening = "".join(first_lines(path))[:1000].lstrip().removeprefix("[").lstrip()
        if opening.startswith("{") or extension(path) == ".json":
            return parse_prometheus(read_text(path), path, findings)
    return read_sheet(path, is_time, findings, whole=False)


def _kind(channels: list[Channel], inputs: InputSettings, source: str) -> PowerKind:
    header = channels[0].header
    if inputs.power_kind == ("counter" if header.quantity == "power" else "power"):
        raise InputError(
            f"{source}: {header.name!r} is in {header.unit}, which does not go with "
            f"--power-kind {inputs.power_kind}; correct that or give --power-unit"
        )
    if inputs.power_kind or header.quantity == "power":
        return inputs.power_kind or "power"
    steps = np.concatenate([np.diff(channel.values[~np.isnan(channel.values)]) for channel in channels])
    if len(steps) > 1 and ((steps < 0).mean() > 1 / 3 or not steps.any()):  # No counter behaves so.
        return "interval"
    if all(channel.header.says_counter for channel in channels):
        return "counter"
    raise InputError(
        f"{source}: {header.name!r} is energy. Is it a counter that keeps rising, or the energy of each "
        "interval, as in OpenDT? Give --power-kind counter or --power-kind interval"
    )


def _described(channels: list[Channel], kind: str) -> str:
    names = listed([channel.header.name for channel in channels], 3)
    units = " and ".join(sorted({str(channel.header.unit) for channel in channels}))
    what = names if len(channels) == 1 else f"the sum of {counted(len(channels), 'column')} ({names})"
    return f"read {what} as {_KINDS[kind]}, in {units}"


def _refuse_unnamed_total(grid: Grid, source: str) -> None:
    """A feed that is listed beside its outlets equals their sum, apart from a steady loss."""
    if len(grid.names) < 3:
        return
    values = grid.values[:, :: max(1, len(grid.times_ms) // 1000)]
    index = int(np.nansum(values, axis=1).argmax())
    values = values[:, ~np.isnan(values).any(axis=0)]
    if not values.size or values[index].min() <= 0:
        return
    largest = values[index]
    excess = 2 * largest - values.sum(axis=0)
    follows = len(largest) > 2 and excess.std() < 0.2 * largest.std()
    tolerance = 0.1 if follows else 0.005 if len(grid.names) > 4 else -1
    if np.median(np.abs(excess) / largest) <= tolerance:
        raise InputError(
            f"{source}: {grid.names[index]!r} equals the sum of the other columns, and a total is never "
            "summed with its parts; choose with --power-columns ('*' sums all)"
        )


def _from_counters(grid: Grid, set_aside: SetAside) -> tuple[Times, Floats]:
    whole = ~np.isnan(grid.values).any(axis=0)
    times_ms, rises_j = grid.times_ms[whole], np.diff(grid.values[:, whole], axis=1)
    reset = (rises_j < 0).any(axis=0)
    # A counter that reads 0 for one row and then goes on was never reset.
    levels = grid.values[:, whole]
    rebound = np.zeros_like(reset)
    rebound[1:] = ((levels[:, 1:-1] == 0) & (levels[:, :-2] > 0) & (levels[:, 2:] >= levels[:, :-2])).any(
        axis=0
    )
    set_aside(times_ms[1:][reset | rebound], "the counter was reset, so this interval has no reading")
    watts = np.where(reset | rebound, np.nan, rises_j.sum(axis=0) * SECOND_MS / np.diff(times_ms))
    return times_ms, np.concatenate([[np.nan], watts])[: len(times_ms)]


def _from_intervals(grid: Grid, is_energy: bool, at_start: bool, set_aside: SetAside) -> tuple[Times, Floats]:
    """The interval at the edge of the file is taken to have the usual length."""
    step_ms, amounts = usual_step_ms(grid.times_ms), grid.values.sum(axis=0)
    if not step_ms:
        set_aside(grid.times_ms, "one row does not tell how long its interval is")
        return grid.times_ms[:0], amounts[:0]
    first, last = grid.times_ms[:1], grid.times_ms[-1:]
    edges_ms = np.concatenate(
        [grid.times_ms, last + step_ms] if at_start else [first - step_ms, grid.times_ms]
    )
    lengths_ms = np.diff(edges_ms)
    watts = amounts * SECOND_MS / lengths_ms if is_energy else amounts
    doubtful = _after_lost_rows(amounts, lengths_ms / step_ms, is_energy)
    set_aside(grid.times_ms[doubtful], "rows are missing next to this one, so its interval is unknown")
    return edges_ms, np.concatenate([[np.nan], np.where(doubtful, np.nan, watts)])


def _after_lost_rows(amounts: Floats, steps: Floats, is_energy: bool) -> Mask:
    """Long intervals whose amount is nearer to that of one usual interval than to that of their length."""
    long = (steps >= 1.9) & ~np.isnan(amounts)
    usual = amounts[~long & ~np.isnan(amounts)]
    return long & (amounts < np.median(usual) * np.sqrt(steps)) if is_energy and len(usual) else long


def _readings(times_ms: Times, watts: Floats, averaged: bool, source: str, findings: Findings) -> pa.Table:
    absurd = np.abs(watts) > limits.MAX_SITE_POWER_W
    reason = f"the power is over the limit of {limits.MAX_SITE_POWER_W:,.0f} W"
    if absurd.sum() > (~np.isnan(watts)).sum() / 2:
        raise InputError(f"{source}: at {to_iso(times_ms[absurd.argmax()])} {reason}; check --power-unit")
    places = [to_iso(time_ms) for time_ms in times_ms[absurd]]
    findings.set_aside(source, reason, places, [f"{power_w:g} W" for power_w in watts[absurd]])
    watts = np.where(absurd, np.nan, watts)
    keep = ~np.isnan(watts)
    if averaged:  # A row without power stays where it starts the interval of the next.
        keep[:-1] |= ~np.isnan(watts[1:])
    if not keep.any():
        findings.warnings.append(f"{source}: no row gives a reading, so nothing is compared")
        return READINGS.empty_table()
    return table_of(READINGS, time_ms=times_ms[keep], power_w=watts[keep], averaged=averaged)
