"""A table of measurements in which each row has its time, and its node if rows have one."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....config.given_table import Source
from ....config.inputs import InputSettings
from ....models.site.hostlist import NodeIndex
from ....models.units import to_iso
from ...parsing.findings import Findings
from ...parsing.series import END_WORDS, is_time_name, time_column, timed_rows
from ...parsing.source_table import Column, SourceTable, key
from ...parsing.tables import is_text, read_sheet
from ...parsing.text import extension, first_lines, read_text
from ...parsing.time_columns import TimeRules
from ...parsing.times import zone_named
from .labels import Labelling, label_rows
from .prometheus import parse_prometheus

Times = NDArray[np.int64]


@dataclass(frozen=True)
class TimedTable:
    sheet: SourceTable
    when: Column
    times_ms: Times
    labelling: Labelling
    reading: str  # How the times were understood.
    zoned: bool  # Whether they state their zone.
    findings: Findings

    @property
    def source(self) -> str:
        return self.sheet.source

    def set_aside(self, at_ms: Times, reason: str) -> None:
        """Sets the readings of these times aside, but for those whose faulty cell already is."""
        if len(at_ms) and len(at_ms := at_ms[~np.isin(at_ms, self.times_ms[~self.sheet.sound])]):
            distinct, first_rows = np.unique(self.times_ms, return_index=True)
            rows = first_rows[np.searchsorted(distinct, at_ms)]
            positions = [self.sheet.position(row) for row in rows]
            self.findings.set_aside(self.source, reason, positions, [to_iso(time_ms) for time_ms in at_ms])


def read_measurements(source: Source, time_name: str | None, findings: Findings) -> SourceTable:
    def is_time(name: str) -> bool:
        return key(name) == key(time_name) if time_name else is_time_name(name)

    if isinstance(source, Path) and is_text(source):
        opening = "".join(first_lines(source))[:1000].lstrip().removeprefix("[").lstrip()
        if opening.startswith("{") or extension(source) == ".json":
            return parse_prometheus(read_text(source), source, findings)
    sheet = read_sheet(source, is_time, findings, whole=False)
    return replace(sheet, columns=[_decoded(column) for column in sheet.columns])


def _decoded(column: Column) -> Column:
    if not pa.types.is_dictionary(column.head.type):
        return column
    values = column.values.dictionary_decode()
    return Column(column.name, values.cast(pa.string()) if values.type == pa.large_string() else values)


def with_times(
    sheet: SourceTable, inputs: InputSettings, origin_ms: int, hosts: NodeIndex | None, findings: Findings
) -> TimedTable:
    """Times that are small numbers count from `origin_ms`."""
    sheet = sheet.tolerant(findings)
    when = time_column(sheet, inputs.power_time_column, END_WORDS, "give --power-time-column")
    labelling = label_rows(sheet, when, inputs.power_node_column, hosts)
    zone = zone_named(inputs.power_timezone or inputs.timezone)
    rules = TimeRules.of(inputs, zone=zone, unit=inputs.power_time_unit, origin_ms=origin_ms)
    rows = timed_rows(sheet, when, rules, findings, labelling.of_row)
    labelling = replace(labelling, of_row=labelling.of_row[rows.timed])
    return TimedTable(
        sheet.where(rows.timed), when, rows.times_ms, labelling, rows.reading, rows.zoned, findings
    )
