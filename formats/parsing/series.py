"""What meter and carbon tables share: finding the time column, and giving each row one instant."""

import re
from dataclasses import replace
from datetime import UTC
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...models.errors import InputError
from ...models.units import DAY_MS, to_iso
from .findings import Findings, listed
from .source_table import Column, SourceTable, key, pc, words
from .time_columns import TimeRules, Times, read_times

_TIME_WORDS = {"time", "timestamp", "datetime", "date", "ts", "epoch", "clock"}
_TIME_WORDS |= {"datum", "tijd", "tijdstip", "zeit", "zeitstempel", "horodatage", "fecha"}
_HOLDS_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}($|[T ,])|.*\d.* \d{1,2}:\d\d")
_CLOCK_ALONE = re.compile(r"\d{1,2}:\d\d(:[\d.,]+)?( ?[AaPp][Mm])?$")


def is_time_name(name: str) -> bool:
    parts = words(name)
    return (
        0 < len(parts) <= 4 and bool(_TIME_WORDS & set(parts)) and not re.search(r"\d{4}|zone", name.lower())
    )


def time_columns(sheet: SourceTable) -> list[Column]:
    """Every column that holds times, the likeliest first."""
    dated = [column for column in sheet.columns if _holds_dates(column)]
    named = [column for column in sheet.columns if is_time_name(column.name) and column.sample(1)]
    found = sorted(dated, key=lambda column: not is_time_name(column.name)) + named
    return list({id(column): column for column in found}.values())


def _holds_dates(column: Column) -> bool:
    if not column.is_text:
        return pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type)
    cells = [cell for cell in column.values[:20].to_pylist() if cell]
    return 2 * sum(bool(_HOLDS_DATE.match(cell)) for cell in cells) > len(cells)


def time_column(sheet: SourceTable, name: str | None, prefer: set[str], fix: str) -> Column:
    """The named column, or else the one with a word of `prefer`, or the likeliest."""
    found = time_columns(sheet) or (sheet.columns[:1] if sheet.names[:1] == ["column 1"] else [])
    if not found and not name:
        raise InputError(f"{sheet.source}: no column holds times, among {listed(sheet.names)}; {fix}")
    named = [column for column in found if key(column.name) in ("time", "timestamp") and _holds_dates(column)]
    preferred = [column for column in found if prefer & set(words(column.name))]
    column = sheet.chosen(name, "--power-time-column") if name else (named or preferred or found)[0]
    clocks = [other for other in sheet.columns if _all_cells(other, _CLOCK_ALONE)]
    if clocks and _all_cells(column, re.compile(r"[^:]*\d[-/. ][^:]*$")):
        joined = pc.binary_join_element_wise(column.values, clocks[0].values, " ")
        return Column(f"{column.name} {clocks[0].name}", joined)
    return column


def _all_cells(column: Column, pattern: re.Pattern[str]) -> bool:
    cells = [cell for cell in column.values[:3].to_pylist() if cell] if column.is_text else []
    return bool(cells) and all(map(pattern.match, cells))


def timed_rows(
    sheet: SourceTable,
    column: Column,
    rules: TimeRules,
    findings: Findings,
    series: NDArray[Any] | None = None,
) -> tuple[NDArray[np.bool_], NDArray[np.int64], str]:
    """Which rows have a time, those times, and how they were read. `series` tells nodes' rows apart."""
    if {"utc", "gmt"} & set(words(column.name)) and not re.search(r"[-+]\d", column.name):
        rules = replace(rules, zone=UTC)
    times = read_times(sheet, column, rules)
    timed = ~np.isnan(times.early_ms)
    if len(sheet) and not timed.any():
        sheet.fail(column, 0, "is not a time, and no other row has one")
    sheet.set_aside(~timed, "the row has no time", findings)
    series = np.zeros(len(sheet), np.int64) if series is None else series
    return timed, _in_file_order(times, series, sheet.source, findings)[timed].astype(np.int64), times.reading


def _in_file_order(
    times: Times, series: NDArray[Any], source: str, findings: Findings
) -> NDArray[np.float64]:
    """In the hour that clocks repeat, the rows after the clock steps back are the later ones."""
    result = times.early_ms.copy()
    doubtful = np.flatnonzero(times.late_ms > times.early_ms)
    steps = np.diff(result)
    if (steps < 0).sum() > (steps > 0).sum():  # Newest first.
        doubtful = doubtful[::-1]
    groups: dict[tuple[int, int], list[int]] = {}
    for row in doubtful.tolist():
        groups.setdefault((series[row], int(times.late_ms[row] // (30 * DAY_MS))), []).append(row)
    for rows in map(np.array, groups.values()):
        clock = times.early_ms[rows]
        back = np.flatnonzero(np.diff(clock) <= 0)
        if len(back) > 1:
            later = np.delete(rows, np.unique(clock, return_index=True)[1])
            findings.warnings.append(
                f"{source}: the clocks repeat the hour around {to_iso(clock[0])} and its rows are "
                "not in order; of two rows with one time, the first is taken as the earlier"
            )
        else:
            later = rows[back[0] + 1 :] if len(back) else rows[:0]
        result[later] = times.late_ms[later]
    return result
