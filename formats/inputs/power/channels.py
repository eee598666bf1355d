"""A meter's table as channels: one series of values for each node, outlet or metric."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.inputs import InputSettings
from ....models import limits
from ....models.errors import InputError
from ...parsing.findings import Findings, counted, listed
from ...parsing.numbers import NO_VALUE, looks_numeric, numbers, units_beside
from ...parsing.series import is_time_name, time_columns
from ...parsing.source_table import Column, Floats, SourceTable, key, pc, to_numpy
from .headers import FACTORS, JOULES, WATTS, Header, choose, read_headers, unit_named

_LABEL = re.compile(
    r"(node|host|server|pdu|ups|outlet|rack|device|sensor|meter|entity|circuit|phase|channel|metric)(name|id)?"
    r"|name|instance|series|label|field|measurement|unit"
)
_NUMBERED = re.compile(
    r"node|host|outlet|(node|host|server|pdu|outlet|rack|device|sensor|meter|item)(id|nr|no)"
)
_MOST_REPEATS = 0.2  # More than a change of the clocks or an overlap of two exports explains.

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Channel:
    header: Header
    times_ms: NDArray[np.int64]  # Sorted and distinct.
    values: Floats  # W or J; NaN where the cell held none.


def label_rows(
    sheet: SourceTable, when: Column, inputs: InputSettings
) -> tuple[list[Column], list[str], Rows]:
    """The columns that say whose row it is, the labels that they form, and each row's label."""
    columns = _label_columns(sheet, when, inputs)
    if not columns:
        return [], [""], np.zeros(len(sheet), np.intp)
    try:
        texts = [column.values.cast(pa.string()).fill_null("") for column in columns]
    except pa.ArrowException:
        raise InputError(f"{sheet.source}: column {columns[0].name!r} cannot name a node") from None
    encoded = pc.binary_join_element_wise(*texts, " | ").dictionary_encode()
    return columns, encoded.dictionary.to_pylist(), to_numpy(encoded.indices)


def _label_columns(sheet: SourceTable, when: Column, inputs: InputSettings) -> list[Column]:
    if inputs.power_node_column:
        return [sheet.chosen(name, "--power-node-column") for name in inputs.power_node_column.split(",")]
    times = {column.name for column in time_columns(sheet)}
    flat = [c for c in sheet.columns if not pa.types.is_nested(c.values.type) and c.name not in times]
    texts = [c for c in flat if c.is_text and not looks_numeric(c) and not _is_silent(c)]
    named = [column for column in texts if _LABEL.fullmatch(key(column.name))]
    numbered = [c for c in flat if _NUMBERED.fullmatch(key(c.name)) and not any(c is t for t in texts)]
    if pa.types.is_nested(when.values.type) or _repeats(when, []) <= 1 / 3:
        if sheet.find("power_draw"):  # OpenDT's `host` lists the nodes that a row has already summed.
            return []
        # Nodes that are polled one after another share no time.
        recurring = named + (numbered if len(flat) > len(numbered) + len(texts) else [])
        return [column for column in recurring if len(column.values.unique()) <= max(len(sheet) / 2, 1)]
    for column in [*numbered, *texts]:
        if (repeats := _repeats(when, named)) > _MOST_REPEATS and _repeats(when, [*named, column]) < repeats:
            named.append(column)
    return named


def _repeats(when: Column, labels: list[Column]) -> float:
    """The share of rows whose time and labels an earlier row has too."""
    keys = pa.table({str(index): column.values for index, column in enumerate([when, *labels])})
    return 1 - len(keys.group_by(keys.column_names, use_threads=False).aggregate([])) / len(keys)


def read_channels(
    sheet: SourceTable,
    times_ms: NDArray[np.int64],
    labelling: tuple[list[Column], list[str], Rows],
    inputs: InputSettings,
    findings: Findings,
) -> list[Channel]:
    """The channels to sum. Every row of the sheet has a time."""
    label_columns, labels, label_of_row = labelling
    columns = _value_columns(sheet, label_columns, inputs)
    if len(columns) * len(labels) > limits.MAX_METER_CHANNELS:
        raise InputError(
            f"{sheet.source}: it holds over the limit of {limits.MAX_METER_CHANNELS:,} columns or series"
        )
    order = np.lexsort((times_ms, label_of_row))
    groups = np.split(order, np.cumsum(np.bincount(label_of_row, minlength=len(labels)))[:-1])
    places: dict[str, tuple[int, Rows]] = {}
    for index, column in enumerate(columns):
        for label, rows in zip(labels, groups, strict=True):
            name = _channel_name(column, label)
            if name in places:
                findings.warnings.append(f"{sheet.source}: two columns are named {name!r}; both are read")
                name = f"{name} #{index + 1}"
            if len(rows):
                places[name] = index, rows
    chosen = choose(read_headers(list(places)), inputs, sheet.source, findings)
    beside = {index: units_beside(columns[index]) for index in {places[h.name][0] for h in chosen}}
    read: dict[tuple[int, str], Floats] = {}
    channels, repeats = [], np.zeros(len(sheet), bool)
    for header in chosen:
        index, rows = places[header.name]
        unit = _unit(header, beside[index], inputs)
        if (index, unit) not in read:
            read[index, unit] = _in_base_unit(sheet, columns[index], unit, inputs)
        values = read[index, unit]
        rows = _one_a_time(rows, times_ms, values, repeats)
        quantity = "power" if unit in WATTS else "energy"
        channels.append(Channel(Header(header.name, unit, quantity), times_ms[rows], values[rows]))
    _report_repeats(sheet, repeats, findings)
    _report_units(chosen, channels, sheet.source, inputs, findings)
    return channels


def _value_columns(sheet: SourceTable, label_columns: list[Column], inputs: InputSettings) -> list[Column]:
    taken = {column.name for column in [*label_columns, *time_columns(sheet)]} | {"column 1"}
    headers = read_headers(sheet.names)
    unstated = not inputs.power_columns and not any(h.quantity in ("power", "energy") for h in headers)
    if unstated and (bare := [column for column in sheet.columns if key(column.name) == "value"]):
        return bare
    return [
        column
        for column, header in zip(sheet.columns, headers, strict=True)
        if column.name not in taken
        and key(column.name) != key(inputs.power_time_column or "time")
        and (header.unit or not is_time_name(column.name))
        # Among a column for each node, an empty one is a node that never answered.
        and (header.unit or looks_numeric(column) or (_is_silent(column) and not label_columns))
    ]


def _is_silent(column: Column) -> bool:
    return column.is_text and all(re.match(NO_VALUE, cell) for cell in column.sample())


def _channel_name(column: Column, label: str) -> str:
    if not label:
        return column.name
    return label if key(column.name) in ("value", "reading", "state") else f"{column.name} | {label}"


def _unit(header: Header, written_beside: list[str], inputs: InputSettings) -> str:
    beside = next(filter(None, map(unit_named, written_beside)), None)
    if unit := inputs.power_unit or header.unit or beside:
        return unit
    is_energy = header.quantity == "energy" or (header.quantity != "power" and inputs.power_kind == "counter")
    return "J" if is_energy else "W"


def _in_base_unit(sheet: SourceTable, column: Column, unit: str, inputs: InputSettings) -> Floats:
    family = WATTS if unit in WATTS else JOULES

    def relative(written: str) -> float | None:
        factor = family.get(unit_named(written) or "")
        return factor and factor / FACTORS[unit]

    with np.errstate(over="ignore"):
        values = numbers(sheet, column, inputs.decimal, relative) * FACTORS[unit]
    return np.where(np.abs(values) < 1e30, values, np.nan)


def _one_a_time(rows: Rows, times_ms: Any, values: Floats, repeats: Any) -> Rows:
    """Of rows with one time, the first that has a value. One with another value is marked in `repeats`."""
    if np.all(np.diff(times_ms[rows]) > 0):
        return rows
    rows = rows[np.lexsort((np.isnan(values[rows]), times_ms[rows]))]
    first = np.concatenate([[True], np.diff(times_ms[rows]) > 0])
    kept = rows[first][np.cumsum(first) - 1]
    repeats[rows[~np.isnan(values[rows]) & (values[rows] != values[kept])]] = True
    return rows[first]


def _report_repeats(sheet: SourceTable, repeats: Any, findings: Findings) -> None:
    if repeats.mean() > _MOST_REPEATS:
        raise InputError(
            f"{sheet.source}: {counted(repeats.sum(), 'row')}, from {sheet.position(repeats.argmax())} on, "
            "give another value for an earlier row's time. If each node has rows of its own, give "
            "--power-node-column; if the clocks went back, --timezone; if seconds were cut off, export again"
        )
    reason = "an earlier row has this time and another value (if the clocks went back, give --timezone)"
    sheet.set_aside(repeats, reason, findings)


def _report_units(
    stated: list[Header], channels: list[Channel], source: str, inputs: InputSettings, findings: Findings
) -> None:
    if len({channel.header.quantity for channel in channels}) > 1:
        raise InputError(f"{source}: it mixes power and energy, which cannot be summed; give --power-columns")
    if overruled := [h.name for h in stated if h.unit and inputs.power_unit not in (None, h.unit)]:
        findings.warnings.append(f"{source}: --power-unit {inputs.power_unit} overrules {listed(overruled)}")
    if not inputs.power_unit and stated[0].unit is None and channels[0].header.unit == "J":
        findings.warnings.append(f"{source}: the energy has no unit, so it is taken as J; see --power-unit")
