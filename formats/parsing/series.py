"""What meter, carbon and price tables share: finding the time column, and giving each row one instant."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...models.errors import InputError
from ...models.units import DAY_MS, to_iso
from .findings import Findings, listed
from .source_table import Column, Floats, Mask, SourceTable, key, matches, pc, words
from .stated_zones import in_stated_zone
from .time_columns import TimeRules, Times

_TIME_WORD = re.compile(
    "(date)?time(stamp)?|date|ts|epoch|clock|datum|tijd(stip)?|zeit(stempel)?|horodatage|fecha"
)
_HOLDS_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}($|[T ,])|\D*\d.* \d{1,2}:\d\d")
_RANGE = (
    r"^(?P<start>.*?\d:\d\d(?::[\d.]+)?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d)??)(?P<mark> *(?:-|\x{2013}|/|to) *)"
    r"(?P<end>(?:.*[ T])??\d\d?:\d\d(?::[\d.]+)?(?: ?[AP]M)?)(?P<zone>.*)$"
)
_MOST_ROWS_UNTIMED = 0.2
START_WORDS, END_WORDS = {"start", "from", "begin"}, {"end", "to"}
_CLOCK_ALONE = re.compile(r"\d{1,2}:\d\d(:[\d.,]+)?( ?[AaPp][Mm])?( *[-\u2013] *\d{1,2}:\d\d.{0,6})?$")


class TimeColumn(Column):
    """Times that were put together from a table's columns."""

    def __init__(self, parts: list[Column], values: Any, of_periods: bool) -> None:
        super().__init__(" ".join(part.name for part in parts), values)
        self.parts, self.of_periods = parts, of_periods


@dataclass(frozen=True)
class TimedRows:
    timed: Mask  # The rows that have a time.
    times_ms: NDArray[np.int64]  # Of those.
    reading: str  # How they were understood.
    zoned: bool  # Whether the table states their zone.


def is_periods(column: Column) -> bool:
    """Whether each cell was a range of times, of which the column holds the start."""
    return isinstance(column, TimeColumn) and column.of_periods


def marks_starts(column: Column) -> bool:
    return is_periods(column) or bool(START_WORDS & set(words(column.name)))


def time_parts(column: Column) -> list[str]:
    return [part.name for part in column.parts] if isinstance(column, TimeColumn) else [column.name]


def is_time_name(name: str) -> bool:
    parts = words(name)
    return (
        0 < len(parts) <= 4
        and any(map(_TIME_WORD.fullmatch, parts))
        and not re.search(r"\d{4}|zone", name.lower())
    )


def time_columns(sheet: SourceTable) -> list[Column]:
    """Every column that holds times, the likeliest first."""
    dated = [column for column in sheet.columns if _holds_dates(column)]
    named = [column for column in sheet.columns if is_time_name(column.name) and column.sample(1)]
    found = sorted(dated, key=lambda column: not is_time_name(column.name)) + named
    return list({id(column): column for column in found}.values())


def _holds_dates(column: Column) -> bool:
    if not column.is_text:
        return pa.types.is_timestamp(column.head.type) or pa.types.is_date(column.head.type)
    cells = [cell for cell in column.head.to_pylist() if cell]
    return 2 * sum(bool(_HOLDS_DATE.match(cell)) for cell in cells) > len(cells)


def time_column(sheet: SourceTable, name: str | None, prefer: set[str], fix: str) -> Column:
    """The named column, or else the one with a word of `prefer`, or the likeliest."""
    found = time_columns(sheet) or (sheet.columns[:1] if sheet.names[:1] == ["column 1"] else [])
    if not found and not name:
        raise InputError(f"{sheet.source}: no column holds times, among {listed(sheet.names)}; {fix}")
    named = [column for column in found if key(column.name) in ("time", "timestamp") and _holds_dates(column)]
    preferred = [column for column in found if (prefer | {"utc"}) & set(words(column.name))]
    column = sheet.chosen(name, "--power-time-column") if name else (named or preferred or found)[0]
    clocks = [other for other in sheet.columns if _all_cells(other, _CLOCK_ALONE)]
    if clocks and _all_cells(column, re.compile(r"[^:]*\d[-/. ][^:]*$")):
        joined = pc.binary_join_element_wise(column.values, clocks[0].values, " ")
        column = TimeColumn([column, clocks[0]], joined, False)
    return _starts_of_ranges(column) if column.is_text else column


def _starts_of_ranges(column: Column) -> Column:
    """`08:00-08:15` is a range and `08:00-05:00` a time with its offset, which the next row repeats."""
    some = [parts for parts in pc.extract_regex(column.head, _RANGE).to_pylist() if parts]
    is_spaced = all(parts["mark"].lstrip() != "-" for parts in some)
    if 2 * len(some) <= len(column.head) or not (
        is_spaced or len({p["end"] for p in some}) > min(2, len(some) - 1) > 0
    ):
        return column
    parts = pc.extract_regex(column.values, _RANGE)
    has_zone = pc.match_substring_regex(parts.field("start"), r":\d\d(Z|[-+]\d\d:?\d\d)$")
    starts = pc.binary_join_element_wise(
        parts.field("start"), pc.if_else(has_zone, "", parts.field("zone")), ""
    )
    own = column.parts if isinstance(column, TimeColumn) else [column]
    return TimeColumn(own, pc.if_else(parts.is_valid(), starts, column.values), True)


def _all_cells(column: Column, pattern: re.Pattern[str]) -> bool:
    cells = [cell for cell in column.head[:3].to_pylist() if cell] if column.is_text else []
    return bool(cells) and all(map(pattern.match, cells))


def timed_rows(
    sheet: SourceTable,
    column: Column,
    rules: TimeRules,
    findings: Findings,
    series: NDArray[Any] | None = None,
) -> TimedRows:
    """Rows without a time are set aside. `series` tells nodes' rows apart."""
    edge_words = (START_WORDS | END_WORDS) - set(words(column.name))
    others = [] if is_periods(column) else time_columns(sheet)
    twins = [other for other in others if other is not column and not edge_words & set(words(other.name))]
    if column.is_text and 2 * (begins := matches(column.values, r"^\W*\d")).sum() > len(sheet):
        footer = np.arange(len(sheet)) > np.flatnonzero(begins)[-1]  # Such as `Total of 2025`.
        column = Column(column.name, pc.if_else(pa.array(footer), "", column.values))
    times = in_stated_zone(sheet, column, twins, rules)
    timed = ~np.isnan(times.early_ms)
    if len(sheet) and not timed.any():
        sheet.fail(column, 0, "is not a time, and no other row has one")
    if (~timed).sum() > max(10, _MOST_ROWS_UNTIMED * len(sheet)):
        sheet.fail(column, int(timed.argmin()), f"is not a time, like {(~timed).mean():.0%} of this column")
    sheet.set_aside(~timed & sheet.sound, "the row has no time", findings)
    series = np.zeros(len(sheet), np.int64) if series is None else series
    times_ms = _in_file_order(times, series, sheet.source, findings)[timed].astype(np.int64)
    return TimedRows(timed, times_ms, times.reading, times.zoned)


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


def one_a_time(
    times_ms: NDArray[np.int64], values: Floats, source: str, what: str
) -> tuple[NDArray[np.int64], Floats]:
    """Sorted by time, without repeats. Two `what` for one time are refused."""
    order = np.lexsort((values, times_ms))
    times_ms, values = times_ms[order], values[order]
    repeats = np.diff(times_ms) == 0
    if (clashes := repeats & (np.diff(values) > 0)).any():
        raise InputError(
            f"{source}: two rows give different {what} for {to_iso(int(times_ms[clashes.argmax()]))}; "
            "keep one, or give --timezone if the clocks went back"
        )
    first = np.append(True, ~repeats)
    return times_ms[first], values[first]
